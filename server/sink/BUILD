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
    name = "access",
    hdrs = ["access.h"],
)

cc_library(
    name = "open",
    srcs = ["open.cc"],
    hdrs = ["open.h"],
    deps = [
        ":access",
        ":postgres_sink",
        ":sink",
        ":sqlite_sink",
        "//common:database_url",
        "@conda//:absl",
    ],
)

cc_library(
    name = "sql",
    srcs = ["sql.cc"],
    hdrs = ["sql.h"],
    visibility = ["//visibility:private"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "sql_sink",
    srcs = [
        "sql_evidence.cc",
        "sql_evidence.h",
        "sql_runs.cc",
        "sql_sink.cc",
        "sql_verdicts.cc",
    ],
    hdrs = [
        "sql_runs.h",
        "sql_sink.h",
        "sql_verdicts.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        ":census",
        ":counts",
        ":evidence",
        ":sink",
        ":sql",
        "//common:run_name",
        "@conda//:absl",
    ],
)

cc_library(
    name = "sqlite",
    srcs = ["sqlite.cc"],
    hdrs = ["sqlite.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":sql",
        "@conda//:absl",
        "@conda//:sqlite",
    ],
)

cc_library(
    name = "sqlite_sink",
    srcs = [
        "sqlite_schema.cc",
        "sqlite_schema.h",
        "sqlite_sink.cc",
    ],
    hdrs = ["sqlite_sink.h"],
    deps = [
        ":access",
        ":sink",
        ":sql_sink",
        ":sqlite",
        "@conda//:absl",
    ],
)

cc_library(
    name = "postgres",
    srcs = [
        "postgres.cc",
        "postgres_pool.cc",
        "postgres_schema.cc",
    ],
    hdrs = [
        "postgres.h",
        "postgres_pool.h",
        "postgres_schema.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        ":access",
        ":sql",
        "//common:database_url",
        "@conda//:absl",
        "@conda//:postgres",
    ],
)

cc_library(
    name = "postgres_sink",
    srcs = ["postgres_sink.cc"],
    hdrs = ["postgres_sink.h"],
    deps = [
        ":access",
        ":postgres",
        ":retention",
        ":sink",
        ":sql_sink",
        "@conda//:absl",
    ],
)

# What every sink must do.
cc_library(
    name = "suite",
    testonly = True,
    srcs = [
        "retention_test.cc",
        "sink_test.cc",
    ],
    hdrs = ["suite.h"],
    deps = [
        ":evidence",
        ":open",
        ":retention",
        "@conda//:absl",
        "@conda//:gtest",
    ],
    alwayslink = True,
)

cc_test(
    name = "sink_test",
    size = "small",
    srcs = ["sqlite_sink_test.cc"],
    deps = [
        ":sqlite",
        ":sqlite_sink",
        ":suite",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)

# It needs a server, so tests/test_postgres.py runs it.
cc_binary(
    name = "postgres_test",
    testonly = True,
    srcs = ["postgres_sink_test.cc"],
    deps = [
        ":postgres",
        ":retention",
        ":suite",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)

cc_library(
    name = "archive",
    hdrs = ["archive.h"],
    deps = [
        ":counts",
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
    name = "forwarding_sink",
    hdrs = ["forwarding_sink.h"],
    deps = [":sink"],
)

cc_library(
    name = "census",
    srcs = ["census.cc"],
    hdrs = ["census.h"],
    deps = [
        ":counts",
        "//common:selection",
        "//common:text",
        "//proto:messages",
        "@conda//:absl",
    ],
)

cc_library(
    name = "counts",
    hdrs = ["counts.h"],
    deps = [
        ":cause",
        "//proto:messages",
    ],
)
