package(default_visibility = ["//msprobe:__subpackages__"])

cc_library(
    name = "serve",
    hdrs = ["serve.h"],
    deps = ["//msprobe/config"],
)
