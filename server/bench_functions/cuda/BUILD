package(default_visibility = ["//server:__subpackages__"])

cc_library(
    name = "cuda",
    deps = [],
)
