package(default_visibility = [
    "//cli:__subpackages__",
    "//msprobe:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "cause",
    hdrs = ["cause.h"],
    deps = ["//proto:messages"],
)

cc_library(
    name = "sink",
    hdrs = ["sink.h"],
    deps = [
        ":archive",
        "//proto:messages",
        "@conda//:absl",
    ],
)

cc_library(
    name = "sqlite",
    srcs = ["sqlite.cc"],
    hdrs = ["sqlite.h"],
    visibility = ["//visibility:private"],
    deps = [
        "@conda//:absl",
        "@conda//:sqlite",
    ],
)

cc_library(
    name = "sqlite_sink",
    srcs = [
        "sqlite_runs.cc",
        "sqlite_runs.h",
        "sqlite_schema.cc",
        "sqlite_schema.h",
        "sqlite_sink.cc",
    ],
    hdrs = ["sqlite_sink.h"],
    deps = [
        ":cause",
        ":evidence",
        ":sink",
        ":sqlite",
        ":sqlite_evidence",
        "@conda//:absl",
    ],
)

cc_test(
    name = "sink_test",
    size = "small",
    srcs = [
        "retention_test.cc",
        "sqlite_sink_test.cc",
    ],
    deps = [
        ":retention",
        ":sqlite",
        ":sqlite_sink",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)

cc_library(
    name = "archive",
    hdrs = ["archive.h"],
    deps = [
        "//proto:messages",
        "@conda//:absl",
    ],
)

cc_library(
    name = "retention",
    srcs = ["retention.cc"],
    hdrs = ["retention.h"],
    deps = [
        ":sink",
        "@conda//:absl",
    ],
)

cc_library(
    name = "run_message",
    srcs = ["run_message.cc"],
    hdrs = ["run_message.h"],
    deps = [
        ":archive",
        "//proto:service",
    ],
)

cc_library(
    name = "evidence",
    srcs = ["evidence.cc"],
    hdrs = ["evidence.h"],
    deps = [
        "//proto:messages",
        "@conda//:absl",
    ],
)

cc_library(
    name = "sqlite_evidence",
    srcs = ["sqlite_evidence.cc"],
    hdrs = ["sqlite_evidence.h"],
    deps = [
        ":evidence",
        ":sink",
        ":sqlite",
        "@conda//:absl",
    ],
)

cc_library(
    name = "forwarding_sink",
    hdrs = ["forwarding_sink.h"],
    deps = [":sink"],
)
