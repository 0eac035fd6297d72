package(default_visibility = ["//server:__subpackages__"])

cc_library(
    name = "values",
    srcs = ["values.cc"],
    hdrs = ["values.h"],
    deps = ["//common:dtype"],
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
    name = "block",
    srcs = ["block.cc"],
    hdrs = ["block.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":tolerance",
        ":values",
        "@conda//:highway",
    ],
)

cc_library(
    name = "metrics",
    srcs = ["metrics.cc"],
    hdrs = ["metrics.h"],
    deps = [
        ":block",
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
        ":values",
    ],
)

cc_library(
    name = "calibrated",
    srcs = ["calibrated.cc"],
    hdrs = ["calibrated.h"],
    deps = [
        ":assessment",
        ":metrics",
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
        "//common:dtype",
        "@conda//:highway",
    ],
)

cc_library(
    name = "survey",
    srcs = ["survey.cc"],
    hdrs = ["survey.h"],
    deps = [
        ":assessment",
        ":block",
        ":tally",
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
    name = "fixed",
    srcs = ["fixed.cc"],
    hdrs = ["fixed.h"],
    deps = [
        ":criterion",
        ":exact",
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
