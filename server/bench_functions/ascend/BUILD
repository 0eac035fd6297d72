package(default_visibility = ["//server:__subpackages__"])

cc_library(
    name = "ascend",
    deps = [
        ":activations",
        ":layout",
        ":moe",
        ":normalization",
        ":optimizers",
        ":products",
        ":rotary",
    ],
)

cc_library(
    name = "arguments",
    hdrs = ["arguments.h"],
    deps = ["//server/bench_functions:bench_function"],
)

cc_library(
    name = "rms_norm",
    hdrs = ["rms_norm.h"],
    deps = ["//server/bench_functions:bench_function"],
)

cc_library(
    name = "activations",
    srcs = ["activations.cc"],
    deps = [
        "//server/bench_functions:bench_function",
        "//server/replay:dropout_mask",
        "@conda//:torch",
    ],
    alwayslink = True,
)

cc_library(
    name = "layout",
    srcs = ["layout.cc"],
    deps = [
        ":arguments",
        "//server/bench_functions:bench_function",
        "@conda//:torch",
    ],
    alwayslink = True,
)

cc_library(
    name = "moe",
    srcs = ["moe.cc"],
    deps = [
        ":arguments",
        "//server/bench_functions:bench_function",
        "@conda//:torch",
    ],
    alwayslink = True,
)

cc_library(
    name = "normalization",
    srcs = ["normalization.cc"],
    deps = [
        ":arguments",
        ":rms_norm",
        "//server/bench_functions:bench_function",
        "@conda//:torch",
    ],
    alwayslink = True,
)

cc_library(
    name = "optimizers",
    srcs = ["optimizers.cc"],
    deps = [
        "//server/bench_functions:bench_function",
        "@conda//:torch",
    ],
    alwayslink = True,
)

cc_library(
    name = "products",
    srcs = ["products.cc"],
    deps = [
        ":arguments",
        "//server/bench_functions:bench_function",
        "@conda//:torch",
    ],
    alwayslink = True,
)

cc_library(
    name = "rotary",
    srcs = ["rotary.cc"],
    deps = [
        "//server/bench_functions:bench_function",
        "@conda//:torch",
    ],
    alwayslink = True,
)
