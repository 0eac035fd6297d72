cc_library(
    name = "commands",
    srcs = ["commands.cc"],
    hdrs = ["commands.h"],
    visibility = ["//cli:__pkg__"],
    deps = [
        ":replay_commands",
        "//msprobe/csv:compare",
        "//msprobe/online:settings_command",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "report_format",
    srcs = ["report_format.cc"],
    hdrs = ["report_format.h"],
    visibility = ["//cli:__pkg__"],
    deps = [
        "//cli:messages",
        "//cli/offline:report",
        "//common:text",
        "//msprobe/csv:rank_tables",
        "@conda//:absl",
    ],
)

cc_library(
    name = "replay_commands",
    srcs = ["replay_commands.cc"],
    hdrs = ["replay_commands.h"],
    deps = [
        "//cli:judging_flags",
        "//cli:messages",
        "//msprobe/offline:accuracy_check",
        "//msprobe/offline:overflow_check",
        "//msprobe/online:serve",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)
