package(default_visibility = ["//msprobe:__subpackages__"])

cc_library(
    name = "accuracy_check",
    srcs = ["accuracy_check.cc"],
    hdrs = ["accuracy_check.h"],
    deps = [
        ":api_result",
        ":error_data",
        ":replay",
        ":totals",
        "//cli:messages",
        "//cli:shell",
        "//cli/offline:source",
        "//common:text",
        "//msprobe/config",
        "//msprobe/csv:output_folder",
        "//msprobe/csv:tables",
        "@conda//:absl",
    ],
)

cc_library(
    name = "api_result",
    srcs = ["api_result.cc"],
    hdrs = ["api_result.h"],
    deps = [
        ":outcome",
        "//common:gravity",
        "//msprobe/csv:rank_tables",
        "//msprobe/csv:tables",
        "//server/sink:cause",
        "@conda//:absl",
    ],
)

cc_library(
    name = "api_table",
    hdrs = ["api_table.h"],
)

cc_library(
    name = "crew",
    srcs = ["crew.cc"],
    hdrs = ["crew.h"],
    deps = [
        ":driver",
        ":inbox",
        ":schedule",
        "//cli:messages",
        "@conda//:absl",
    ],
)

cc_library(
    name = "driver",
    srcs = ["driver.cc"],
    hdrs = ["driver.h"],
    deps = [
        ":dump",
        ":known_apis",
        ":outcome",
        "//cli:child",
        "//cli:environment",
        "//cli:installation",
        "//common:channel",
        "@conda//:absl",
        "@conda//:json",
    ],
)

cc_library(
    name = "dump",
    srcs = ["dump.cc"],
    hdrs = ["dump.h"],
    deps = [
        "//common:text",
        "@conda//:absl",
        "@conda//:json",
    ],
)

cc_library(
    name = "error_data",
    srcs = ["error_data.cc"],
    hdrs = ["error_data.h"],
    deps = [
        ":api_result",
        ":outcome",
        "//cli:messages",
        "//cli/offline:repro",
        "//cli/offline:source",
        "//common:text",
        "//msprobe/csv:output_folder",
        "//server/report:names",
        "@conda//:absl",
    ],
)

cc_library(
    name = "inbox",
    hdrs = ["inbox.h"],
    deps = [
        ":outcome",
        "@conda//:absl",
    ],
)

cc_library(
    name = "known_apis",
    srcs = ["known_apis.cc"],
    hdrs = ["known_apis.h"],
    deps = [
        ":api_table",
        "@conda//:absl",
    ],
)

cc_library(
    name = "outcome",
    hdrs = ["outcome.h"],
    deps = ["//proto:messages"],
)

cc_library(
    name = "overflow_check",
    srcs = ["overflow_check.cc"],
    hdrs = ["overflow_check.h"],
    deps = [
        ":api_result",
        ":replay",
        "//cli:messages",
        "//cli:shell",
        "//common:text",
        "//server/report:names",
        "@conda//:absl",
    ],
)

cc_library(
    name = "plan",
    srcs = ["plan.cc"],
    hdrs = ["plan.h"],
    deps = [
        ":dump",
        ":known_apis",
        "@conda//:absl",
    ],
)

cc_library(
    name = "progress",
    srcs = ["progress.cc"],
    hdrs = ["progress.h"],
    deps = [
        "//cli:messages",
        "//cli:status_line",
        "//cli:terminal",
        "//common:text",
        "@conda//:absl",
    ],
)

cc_library(
    name = "replay",
    srcs = ["replay.cc"],
    hdrs = ["replay.h"],
    deps = [
        ":crew",
        ":dump",
        ":inbox",
        ":outcome",
        ":plan",
        ":progress",
        ":schedule",
        "//cli:judging",
        "//cli:options",
        "//cli:signals",
        "@conda//:absl",
    ],
)

cc_library(
    name = "schedule",
    srcs = ["schedule.cc"],
    hdrs = ["schedule.h"],
    deps = [
        ":outcome",
        ":plan",
    ],
)

cc_library(
    name = "totals",
    srcs = ["totals.cc"],
    hdrs = ["totals.h"],
    deps = [
        ":api_result",
        "//common:text",
        "//msprobe/csv:tables",
        "@conda//:absl",
    ],
)
