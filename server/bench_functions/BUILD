package(default_visibility = ["//server:__subpackages__"])

cc_library(
    name = "bench_function",
    hdrs = ["bench_function.h"],
    visibility = ["//visibility:public"],
    deps = ["@conda//:torch"],
)

cc_library(
    name = "arguments",
    hdrs = ["arguments.h"],
    deps = [":bench_function"],
)

cc_library(
    name = "outputs",
    hdrs = ["outputs.h"],
    deps = [":bench_function"],
)

cc_library(
    name = "rms_norm",
    hdrs = ["rms_norm.h"],
    deps = [":bench_function"],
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

# The same header, under the name that plugins include.
cc_library(
    name = "installed_header",
    hdrs = ["bench_function.h"],
    include_prefix = "opjudge",
    strip_include_prefix = ".",
    visibility = ["//examples:__subpackages__"],
    deps = ["@conda//:torch"],
)

exports_files(["bench_function.h"])

cc_library(
    name = "registry",
    srcs = ["registry.cc"],
    hdrs = ["registry.h"],
    deps = [
        ":bench_function",
        "@conda//:torch",
    ],
)

cc_test(
    name = "registry_test",
    size = "small",
    srcs = ["registry_test.cc"],
    deps = [
        ":registry",
        "@conda//:gtest",
    ],
)

cc_binary(
    name = "print_page",
    srcs = ["page_main.cc"],
    deps = [
        ":built_in",
        ":registry",
    ],
)

sh_test(
    name = "page_test",
    size = "small",
    srcs = ["page_test.sh"],
    args = ["$(location :print_page)"],
    data = [
        ":print_page",
        "//:docs/bench-function-list.md",
    ],
)

cc_library(
    name = "dropout_mask",
    srcs = ["dropout_mask.cc"],
    hdrs = ["dropout_mask.h"],
    deps = ["@conda//:torch"],
)
