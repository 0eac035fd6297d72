package(default_visibility = [
    "//msprobe:__subpackages__",
    "//server:__subpackages__",
    "//tests/bench:__pkg__",
])

# What is compiled for the CPU and for CUDA.
PORTABLE_HEADERS = [
    "element_rules.h",
    "encoding.h",
    "portable.h",
    "sums.h",
    "tolerance.h",
]

cc_library(
    name = "portable",
    hdrs = PORTABLE_HEADERS,
    textual_hdrs = ["sum-inl.h"],
    visibility = ["//visibility:private"],
)

cc_library(
    name = "highway",
    hdrs = ["highway_targets.h"],
    visibility = ["//visibility:private"],
    deps = ["@conda//:highway"],
)

cc_library(
    name = "values",
    srcs = ["values.cc"],
    hdrs = [
        "raw.h",
        "values.h",
    ],
    deps = [
        ":portable",
        "//common:dtype",
    ],
)

cc_library(
    name = "assessment",
    hdrs = ["assessment.h"],
    deps = ["//proto:enums"],
)

cc_library(
    name = "tolerance",
    hdrs = ["tolerance.h"],
)

cc_library(
    name = "quote",
    hdrs = ["quote.h"],
    visibility = ["//visibility:private"],
    deps = [":values"],
)

cc_library(
    name = "block",
    srcs = ["block.cc"],
    hdrs = ["block.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":highway",
        ":portable",
        ":tolerance",
        ":values",
    ],
)

cc_library(
    name = "metrics",
    srcs = ["metrics.cc"],
    hdrs = ["metrics.h"],
    implementation_deps = [":rules"],
    deps = [
        ":block",
        ":portable",
        ":survey",
        ":tolerance",
        ":values",
    ],
)

cc_library(
    name = "exact",
    srcs = ["exact.cc"],
    hdrs = ["exact.h"],
    deps = [
        ":assessment",
        ":portable",
        ":values",
    ],
)

cc_library(
    name = "calibrated",
    srcs = ["calibrated.cc"],
    hdrs = ["calibrated.h"],
    implementation_deps = [
        ":portable",
        ":quote",
    ],
    deps = [
        ":assessment",
        ":metrics",
        ":tolerance",
        ":values",
    ],
)

cc_library(
    name = "allowance",
    srcs = ["allowance.cc"],
    hdrs = ["allowance.h"],
    deps = [
        ":assessment",
        ":metrics",
        ":portable",
        ":tolerance",
        ":values",
    ],
)

cc_test(
    name = "standards_test",
    size = "small",
    srcs = ["standards_test.cc"],
    deps = [
        ":calibrated",
        ":exact",
        ":metrics",
        "@conda//:gtest",
        "@conda//:highway",
    ],
)

cc_library(
    name = "tally",
    srcs = ["tally.cc"],
    hdrs = ["tally.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":block",
        ":highway",
        "//common:dtype",
    ],
)

cc_library(
    name = "survey",
    srcs = ["survey.cc"],
    hdrs = ["survey.h"],
    deps = [
        ":assessment",
        ":block",
        ":portable",
        ":tally",
        ":values",
    ],
)

cc_library(
    name = "criterion",
    srcs = ["criterion.cc"],
    hdrs = ["criterion.h"],
    deps = [
        "//common:dtype",
        "//common:standard",
    ],
)

cc_library(
    name = "rules",
    srcs = ["rules.cc"],
    hdrs = ["rules.h"],
    deps = [
        ":criterion",
        "//common:dtype",
        "//proto:enums",
    ],
)

cc_library(
    name = "fixed",
    srcs = ["fixed.cc"],
    hdrs = ["fixed.h"],
    implementation_deps = [":quote"],
    deps = [
        ":criterion",
        ":exact",
        ":rules",
        ":survey",
        ":values",
    ],
)

cc_test(
    name = "fixed_test",
    size = "small",
    srcs = ["fixed_test.cc"],
    deps = [
        ":fixed",
        ":metrics",
        "@conda//:gtest",
        "@conda//:highway",
    ],
)

GRID_HEADERS = [
    "grid.h",
    "kernel_table.h",
]

cc_library(
    name = "grid",
    hdrs = GRID_HEADERS,
    visibility = ["//visibility:private"],
    deps = [":portable"],
)

cc_library(
    name = "device_kernels",
    srcs = ["device_kernels.cc"],
    hdrs = ["device_kernels.h"],
    linkopts = ["-ldl"],
    deps = [
        ":assessment",
        ":block",
        ":calibrated",
        ":exact",
        ":grid",
        ":metrics",
        ":tolerance",
        ":values",
    ],
)

cc_binary(
    name = "libopjudge_host_kernels.so",
    testonly = True,
    srcs = ["host_kernels.cc"],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [":grid"],
)

cc_library(
    name = "device_kernels_tests",
    testonly = True,
    srcs = ["device_kernels_test.cc"],
    hdrs = ["test_device.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":calibrated",
        ":device_kernels",
        ":exact",
        ":metrics",
        "@conda//:gtest",
    ],
    alwayslink = True,
)

cc_test(
    name = "host_kernels_test",
    size = "small",
    srcs = ["test_device_host.cc"],
    data = [":libopjudge_host_kernels.so"],
    deps = [":device_kernels_tests"],
)

# The targets from here on need the toolchain that `./dev cuda` installs.
genrule(
    name = "cuda_kernels",
    srcs = GRID_HEADERS + PORTABLE_HEADERS + [
        "cuda_kernels.cu",
        "sum-inl.h",
    ],
    outs = ["libopjudge_cuda.so"],
    cmd = " ".join([
        "$(location @cuda//:nvcc) $(location cuda_kernels.cu) -o $@ -I. -std=c++20 -O2",
        "--shared --cudart=static --expt-relaxed-constexpr --Werror=all-warnings",
        # Only the operations that the source fuses are fused, as on the CPU.
        "--fmad=false",
        "--generate-code=arch=compute_80,code=[sm_80,compute_80]",
        "--generate-code=arch=compute_90,code=[sm_90,compute_90]",
        # PyTorch brings a CUDA runtime of its own into the process.
        "-Xcompiler=-fPIC,-fvisibility=hidden -Xlinker=--exclude-libs,ALL",
    ]),
    tags = ["manual"],
    tools = ["@cuda//:nvcc"],
    visibility = ["//:__pkg__"],
)

cc_test(
    name = "cuda_kernels_test",
    size = "small",
    srcs = ["test_device_cuda.cc"],
    data = [":libopjudge_cuda.so"],
    tags = [
        "local",
        "manual",
    ],
    deps = [
        ":device_kernels",
        ":device_kernels_tests",
        "@cuda//:runtime",
    ],
)
