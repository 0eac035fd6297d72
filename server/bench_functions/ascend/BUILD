package(default_visibility = ["//server:__subpackages__"])

cc_library(
    name = "ascend",
    deps = [
        ":activations",
        ":grouped_matmul",
        ":layout",
        ":moe",
        ":normalization",
        ":optimizers",
        ":products",
        ":quantization",
        ":rotary",
    ],
)

cc_library(
    name = "activations",
    srcs = ["activations.cc"],
    deps = [
        "//server/bench_functions:bench_function",
        "//server/bench_functions:dropout_mask",
        "@conda//:torch",
    ],
    alwayslink = True,
)

cc_library(
    name = "layout",
    srcs = ["layout.cc"],
    deps = [
        "//server/bench_functions:arguments",
        "//server/bench_functions:bench_function",
        "@conda//:torch",
    ],
    alwayslink = True,
)

cc_library(
    name = "moe",
    srcs = ["moe.cc"],
    deps = [
        "//server/bench_functions:arguments",
        "//server/bench_functions:bench_function",
        "//server/bench_functions:outputs",
        "@conda//:torch",
    ],
    alwayslink = True,
)

cc_library(
    name = "normalization",
    srcs = ["normalization.cc"],
    deps = [
        "//server/bench_functions:arguments",
        "//server/bench_functions:bench_function",
        "//server/bench_functions:outputs",
        "//server/bench_functions:rms_norm",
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
    name = "product",
    hdrs = ["product.h"],
    deps = [
        "//server/bench_functions:arguments",
        "//server/bench_functions:bench_function",
    ],
)

cc_library(
    name = "products",
    srcs = ["products.cc"],
    deps = [
        ":product",
        "//server/bench_functions:bench_function",
        "@conda//:torch",
    ],
    alwayslink = True,
)

cc_library(
    name = "quantization",
    srcs = ["quantization.cc"],
    deps = [
        ":product",
        "//server/bench_functions:arguments",
        "//server/bench_functions:bench_function",
        "//server/bench_functions:outputs",
    ],
    alwayslink = True,
)

cc_library(
    name = "grouped_matmul",
    srcs = ["grouped_matmul.cc"],
    deps = [
        ":product",
        "//server/bench_functions:arguments",
        "//server/bench_functions:bench_function",
        "//server/bench_functions:outputs",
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
