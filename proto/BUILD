load(":generate.bzl", "generate")

package(default_visibility = ["//:__subpackages__"])

MESSAGES = [
    "opjudge/v1/account.proto",
    "opjudge/v1/call.proto",
    "opjudge/v1/local.proto",
    "opjudge/v1/verdict.proto",
]

SERVICE = ["opjudge/v1/service.proto"]

# For the parts that link gRPC.
cc_library(
    name = "messages",
    srcs = generate("messages_cc", MESSAGES, "cpp", ".pb.cc"),
    hdrs = generate("messages_h", MESSAGES, "cpp", ".pb.h"),
    deps = ["@conda//:protobuf"],
)

cc_library(
    name = "service",
    srcs = generate("service_cc", SERVICE, "cpp", ".pb.cc") +
           generate("grpc_cc", SERVICE, "grpc", ".grpc.pb.cc"),
    hdrs = generate("service_h", SERVICE, "cpp", ".pb.h") +
           generate("grpc_h", SERVICE, "grpc", ".grpc.pb.h"),
    deps = [
        ":messages",
        "@conda//:grpc",
    ],
)

# The enums of Protobuf's C runtime, with nothing to link: every part may use them.
cc_library(
    name = "enums",
    hdrs = generate("upb_h", MESSAGES, "upb", ".upb.h") +
           generate("minitable_h", MESSAGES, "upb_minitable", ".upb_minitable.h"),
)

# For the parts that link libtorch, which brings a C++ Protobuf of its own version.
cc_library(
    name = "upb",
    srcs = generate("minitable_c", MESSAGES, "upb_minitable", ".upb_minitable.c"),
    deps = [
        ":enums",
        "@conda//:upb",
    ],
)
