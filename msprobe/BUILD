cc_library(
    name = "commands",
    srcs = ["commands.cc"],
    hdrs = ["commands.h"],
    visibility = ["//cli:__pkg__"],
    deps = [
        "@conda//:cli11",
    ],
)
