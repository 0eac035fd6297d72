package(default_visibility = ["//visibility:private"])

cc_library(
    name = "certs",
    srcs = ["certs.cc"],
    hdrs = ["certs.h"],
    deps = [
        "//common/tls:authority",
        "//server/report:text",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "runs",
    srcs = ["runs.cc"],
    hdrs = ["runs.h"],
    deps = [
        "//server/report:text",
        "//server/sink:sqlite_sink",
        "@conda//:absl",
    ],
)

cc_library(
    name = "report",
    srcs = ["report.cc"],
    hdrs = ["report.h"],
    deps = [
        "//server/report:stored_run",
        "//server/sink:sqlite_sink",
        "@conda//:absl",
    ],
)

cc_library(
    name = "commands",
    srcs = ["commands.cc"],
    hdrs = ["commands.h"],
    visibility = [
        "//cli:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":certs",
        ":report",
        ":runs",
        "//cli:flags",
        "//server/report:text",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

cc_test(
    name = "offline_test",
    size = "small",
    srcs = ["commands_test.cc"],
    deps = [
        ":report",
        ":runs",
        "//server/sink:sqlite_sink",
        "@conda//:gtest",
        "@conda//:json",
    ],
)
