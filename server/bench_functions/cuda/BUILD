package(default_visibility = ["//server:__subpackages__"])

cc_library(
    name = "cuda",
    deps = [
        ":batch_norm",
        ":cells",
        ":convolution",
        ":matmul",
        ":optimizers",
        ":rms_norm",
        ":rnn",
    ],
)

cc_library(
    name = "batch_norm",
    srcs = ["batch_norm.cc"],
    deps = [
        "//server/bench_functions:bench_function",
        "//server/bench_functions:outputs",
        "@conda//:torch",
    ],
    alwayslink = True,
)

cc_library(
    name = "cells",
    srcs = ["cells.cc"],
    hdrs = ["cells.h"],
    deps = [
        "//server/bench_functions:bench_function",
        "//server/bench_functions:outputs",
        "@conda//:torch",
    ],
    alwayslink = True,
)

cc_library(
    name = "convolution",
    srcs = ["convolution.cc"],
    deps = [
        "//server/bench_functions:bench_function",
        "//server/bench_functions:outputs",
        "@conda//:torch",
    ],
    alwayslink = True,
)

cc_library(
    name = "matmul",
    srcs = ["matmul.cc"],
    deps = [
        "//server/bench_functions:arguments",
        "//server/bench_functions:bench_function",
        "//server/bench_functions:outputs",
        "@conda//:torch",
    ],
    alwayslink = True,
)

cc_library(
    name = "rnn",
    srcs = ["rnn.cc"],
    deps = [
        ":cells",
        "//server/bench_functions:bench_function",
        "//server/bench_functions:outputs",
        "@conda//:torch",
    ],
    alwayslink = True,
)

cc_library(
    name = "optimizers",
    srcs = ["optimizers.cc"],
    deps = ["//server/bench_functions:bench_function"],
    alwayslink = True,
)

cc_library(
    name = "rms_norm",
    srcs = ["rms_norm.cc"],
    deps = [
        "//server/bench_functions:bench_function",
        "//server/bench_functions:outputs",
        "//server/bench_functions:rms_norm",
    ],
    alwayslink = True,
)
