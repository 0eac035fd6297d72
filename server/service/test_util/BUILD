package(
    default_testonly = True,
    default_visibility = [
        "//cli:__pkg__",
        "//server/service:__pkg__",
    ],
)

cc_library(
    name = "fingerprint",
    hdrs = ["fingerprint.h"],
)

cc_library(
    name = "front_end",
    srcs = ["front_end.cc"],
    hdrs = ["front_end.h"],
    data = [":fake_worker"],
    visibility = ["//server/service:__pkg__"],
    deps = [
        ":waiting",
        "//common:channel",
        "//common:random_id",
        "//common/wire:blob_hash",
        "//common/wire:grpc_settings",
        "//server/service:judge_stream",
        "//server/sink:sqlite_sink",
        "@conda//:absl",
        "@conda//:grpc",
    ],
)

cc_binary(
    name = "fake_worker",
    srcs = ["fake_worker.cc"],
    deps = [
        ":fingerprint",
        "//common:channel",
        "//common:shared_memory",
        "//proto:messages",
        "@conda//:absl",
    ],
)

cc_library(
    name = "waiting",
    hdrs = ["waiting.h"],
    deps = [
        "//common:random_id",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)
