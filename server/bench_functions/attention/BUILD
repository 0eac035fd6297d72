package(default_visibility = ["//server:__subpackages__"])

cc_library(
    name = "attention",
    deps = [
        ":ascend",
        ":cuda",
    ],
)

cc_library(
    name = "core",
    srcs = [
        "core.cc",
        "sequences.cc",
    ],
    hdrs = [
        "core.h",
        "sequences.h",
    ],
    deps = [
        "//server/bench_functions:arguments",
        "//server/bench_functions:bench_function",
    ],
)

cc_library(
    name = "ascend",
    srcs = [
        "ascend_inference.cc",
        "ascend_modes.cc",
        "ascend_modes.h",
        "ascend_training.cc",
    ],
    deps = [
        ":core",
        "//server/bench_functions:arguments",
        "//server/bench_functions:bench_function",
    ],
    alwayslink = True,
)

cc_library(
    name = "cuda",
    srcs = [
        "cuda_attention.cc",
        "cuda_modes.cc",
        "cuda_modes.h",
    ],
    deps = [
        ":core",
        "//server/bench_functions:arguments",
        "//server/bench_functions:bench_function",
    ],
    alwayslink = True,
)
