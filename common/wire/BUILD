package(default_visibility = [
    "//cli:__pkg__",
    "//client/transport:__subpackages__",
    "//server/service:__subpackages__",
])

cc_library(
    name = "arena",
    hdrs = ["arena.h"],
    deps = ["@conda//:protobuf"],
)

cc_library(
    name = "blob_hash",
    hdrs = ["blob_hash.h"],
    deps = [
        ":limits",
        "@conda//:xxhash",
    ],
)

cc_library(
    name = "grpc_settings",
    srcs = ["grpc_settings.cc"],
    hdrs = ["grpc_settings.h"],
    deps = [
        ":limits",
        "@conda//:absl",
        "@conda//:grpc",
    ],
)

cc_library(
    name = "limits",
    hdrs = ["limits.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "sleep",
    hdrs = ["sleep.h"],
    deps = ["@conda//:absl"],
)
