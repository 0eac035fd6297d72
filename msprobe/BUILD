cc_library(
    name = "commands",
    srcs = ["commands.cc"],
    hdrs = ["commands.h"],
    visibility = ["//cli:__pkg__"],
    deps = [
        "//msprobe/csv:compare",
        "//msprobe/offline:commands",
        "//msprobe/online:settings_command",
        "@conda//:cli11",
    ],
)
