package(default_visibility = ["//msprobe:__subpackages__"])

cc_library(
    name = "config",
    hdrs = ["config.h"],
    deps = ["@conda//:absl"],
)
