cc_library(
    name = "operator_table",
    srcs = ["operator_table.cc"],
    hdrs = ["operator_table.h"],
)

cc_library(
    name = "failure",
    hdrs = ["failure.h"],
)

cc_library(
    name = "verdict",
    srcs = ["verdict.cc"],
    hdrs = ["verdict.h"],
    deps = [
        "//common:dtype",
        "//common:upb",
        "//proto:upb",
        "//server/standards:assessment",
    ],
)

cc_library(
    name = "invocation",
    srcs = ["invocation.cc"],
    hdrs = ["invocation.h"],
    deps = [
        ":operator_table",
        "//common:dtype",
        "//common/aten:decode",
        "//common/aten:dtype",
        "//common/aten:mutation",
        "@conda//:torch",
    ],
)

cc_library(
    name = "replay",
    srcs = ["replay.cc"],
    hdrs = ["replay.h"],
    deps = [
        ":invocation",
        "//common:layout",
        "//common:upb",
        "//common/aten:dtype",
        "@conda//:torch",
    ],
)

cc_library(
    name = "claims",
    srcs = ["claims.cc"],
    hdrs = ["claims.h"],
    deps = [
        ":invocation",
        ":replay",
        "//common:upb",
        "//server/standards:values",
        "@conda//:torch",
    ],
)

cc_library(
    name = "calibration",
    srcs = ["calibration.cc"],
    hdrs = ["calibration.h"],
    deps = [
        ":claims",
        ":invocation",
        ":replay",
        "//server/standards:tolerance",
        "@conda//:torch",
    ],
)

cc_library(
    name = "appeal",
    srcs = ["appeal.cc"],
    hdrs = ["appeal.h"],
    deps = [
        ":claims",
        ":invocation",
        "@conda//:torch",
    ],
)

cc_library(
    name = "trial",
    srcs = ["trial.cc"],
    hdrs = ["trial.h"],
    deps = [
        ":appeal",
        ":calibration",
        ":claims",
        ":failure",
        ":invocation",
        ":replay",
        ":verdict",
        "//server/standards:calibrated",
        "//server/standards:exact",
    ],
)

cc_library(
    name = "judge",
    srcs = ["judge.cc"],
    hdrs = ["judge.h"],
    deps = [
        ":contract",
        ":failure",
        ":invocation",
        ":trial",
        ":verdict",
        "//common:upb",
        "//proto:upb",
    ],
)

cc_binary(
    name = "opjudge-worker",
    srcs = ["worker_main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":judge",
        ":verdict",
        "//common:channel",
        "//common:shared_memory",
        "//common:upb",
        "//proto:upb",
    ],
)

cc_test(
    name = "replay_test",
    size = "small",
    srcs = ["replay_test.cc"],
    deps = [
        ":judge",
        ":operator_table",
        "//common:upb",
        "@conda//:gtest",
        "@conda//:torch",
    ],
)

cc_library(
    name = "contract",
    srcs = ["contract.cc"],
    hdrs = ["contract.h"],
    deps = [
        ":claims",
        ":invocation",
        "//common:upb",
        "//server/standards:exact",
        "@conda//:torch",
    ],
)
