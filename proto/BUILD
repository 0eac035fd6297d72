load(":generate.bzl", "generate")

package(default_visibility = ["//:__subpackages__"])

MESSAGES = [
    "opjudge/v1/account.proto",
    "opjudge/v1/call.proto",
    "opjudge/v1/evidence.proto",
    "opjudge/v1/local.proto",
    "opjudge/v1/verdict.proto",
]

SERVICE = [
    "opjudge/v1/archive.proto",
    "opjudge/v1/service.proto",
]

# For the parts that link gRPC.
cc_library(
    name = "messages",
    srcs = generate(
        name = "messages_cc",
        generator = "cpp",
        protos = MESSAGES,
        suffix = ".pb.cc",
    ),
    hdrs = generate(
        name = "messages_h",
        generator = "cpp",
        protos = MESSAGES,
        suffix = ".pb.h",
    ),
    deps = ["@conda//:protobuf"],
)

cc_library(
    name = "service",
    srcs = generate(
               name = "service_cc",
               generator = "cpp",
               protos = SERVICE,
               suffix = ".pb.cc",
           ) +
           generate(
               name = "grpc_cc",
               generator = "grpc",
               protos = SERVICE,
               suffix = ".grpc.pb.cc",
           ),
    hdrs = generate(
               name = "service_h",
               generator = "cpp",
               protos = SERVICE,
               suffix = ".pb.h",
           ) +
           generate(
               name = "grpc_h",
               generator = "grpc",
               protos = SERVICE,
               suffix = ".grpc.pb.h",
           ),
    deps = [
        ":messages",
        "@conda//:grpc",
    ],
)

# The enums of Protobuf's C runtime, with nothing to link: every part may use them.
cc_library(
    name = "enums",
    hdrs = generate(
               name = "upb_h",
               generator = "upb",
               protos = MESSAGES,
               suffix = ".upb.h",
           ) +
           generate(
               name = "minitable_h",
               generator = "upb_minitable",
               protos = MESSAGES,
               suffix = ".upb_minitable.h",
           ),
)

# For the parts that link libtorch, which brings a C++ Protobuf of its own version.
cc_library(
    name = "upb",
    srcs = generate(
        name = "minitable_c",
        generator = "upb_minitable",
        protos = MESSAGES,
        suffix = ".upb_minitable.c",
    ),
    deps = [
        ":enums",
        "@conda//:upb",
    ],
)

cc_library(
    name = "recording",
    srcs = generate(
        name = "recording_cc",
        generator = "cpp",
        protos = ["opjudge/v1/recording.proto"],
        suffix = ".pb.cc",
    ),
    hdrs = generate(
        name = "recording_h",
        generator = "cpp",
        protos = ["opjudge/v1/recording.proto"],
        suffix = ".pb.h",
    ),
    deps = [":messages"],
)
