package(default_visibility = ["//server:__subpackages__"])

cc_library(
    name = "bench_function",
    hdrs = ["bench_function.h"],
    visibility = ["//visibility:public"],
    deps = ["@conda//:torch"],
)

# Each of these registers its functions when it is linked.
cc_library(
    name = "built_in",
    deps = [
        "//server/bench_functions/ascend",
        "//server/bench_functions/attention",
        "//server/bench_functions/cuda",
    ],
)
