package(default_visibility = ["//msprobe:__subpackages__"])

cc_library(
    name = "config",
    srcs = ["config.cc"],
    hdrs = ["config.h"],
    deps = [
        ":section",
        "@conda//:absl",
    ],
)

cc_library(
    name = "section",
    srcs = ["section.cc"],
    hdrs = ["section.h"],
    deps = [
        "@conda//:absl",
        "@conda//:json",
    ],
)
