cc_library(
    name = "operator_table",
    srcs = ["operator_table.cc"],
    hdrs = ["operator_table.h"],
)

cc_library(
    name = "operator_page",
    srcs = ["operator_page.cc"],
    hdrs = ["operator_page.h"],
    deps = [":operator_table"],
)

cc_binary(
    name = "print_operator_page",
    srcs = ["operator_page_main.cc"],
    deps = [":operator_page"],
)

cc_test(
    name = "operator_page_test",
    size = "small",
    srcs = ["operator_page_test.cc"],
    data = ["//:docs/operators.md"],
    deps = [
        ":operator_page",
        ":operator_table",
        "@conda//:gtest",
    ],
)

cc_library(
    name = "hidden_inputs",
    srcs = ["hidden_inputs.cc"],
    hdrs = ["hidden_inputs.h"],
    deps = [
        ":invocation",
        "//common:layout",
        "//common:upb",
        "@conda//:torch",
    ],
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
        ":expectation",
        ":invocation",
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
        "//common/aten:decode",
        "//common/aten:dtype",
        "//common/aten:for_each_tensor",
        "//common/aten:is_number",
        "//common/aten:mutation",
        "@conda//:torch",
    ],
)

cc_library(
    name = "replay",
    srcs = ["replay.cc"],
    hdrs = ["replay.h"],
    deps = [
        ":failure",
        ":hidden_inputs",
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
        ":tensor_logic",
        "//server/standards:tolerance",
        "@conda//:torch",
    ],
)

cc_library(
    name = "ruling",
    hdrs = ["ruling.h"],
    deps = [
        ":invocation",
        ":tensor_logic",
        "@conda//:torch",
    ],
)

cc_library(
    name = "ties",
    srcs = ["ties.cc"],
    hdrs = ["ties.h"],
    deps = [
        ":claims",
        ":invocation",
        ":replay",
        ":ruling",
        "@conda//:torch",
    ],
)

cc_library(
    name = "overwrites",
    srcs = ["overwrites.cc"],
    hdrs = ["overwrites.h"],
    deps = [
        ":claims",
        ":invocation",
        ":ruling",
        ":ties",
        "@conda//:torch",
    ],
)

cc_library(
    name = "factors",
    srcs = ["factors.cc"],
    hdrs = ["factors.h"],
    deps = [
        ":claims",
        ":invocation",
        ":replay",
        ":ruling",
        "//server/standards:values",
        "@conda//:torch",
    ],
)

cc_library(
    name = "strata",
    srcs = ["strata.cc"],
    hdrs = ["strata.h"],
    deps = [
        ":claims",
        ":meter",
        "//server/standards:assessment",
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
        ":factors",
        ":invocation",
        ":overwrites",
        ":ruling",
        ":ties",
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
        ":factors",
        ":failure",
        ":invocation",
        ":meter",
        ":replay",
        ":strata",
        ":verdict",
    ],
)

cc_library(
    name = "judge",
    srcs = ["judge.cc"],
    hdrs = ["judge.h"],
    deps = [
        ":evidence",
        ":failure",
        ":gpu",
        ":hearing",
        ":invocation",
        ":operator_cache",
        ":overflow",
        ":replay",
        ":substitute",
        ":verdict",
        "//common:standard",
        "//common:upb",
        "//proto:upb",
        "@conda//:torch",
    ],
)

cc_library(
    name = "sandbox",
    srcs = [
        "gpu_sandbox.cc",
        "sandbox.cc",
        "seccomp_filter.h",
    ],
    hdrs = ["sandbox.h"],
    deps = [
        "//common:file_descriptor",
        "@conda//:seccomp",
    ],
)

cc_library(
    name = "tensor_memory",
    srcs = ["tensor_memory.cc"],
    hdrs = ["tensor_memory.h"],
    deps = ["@conda//:torch"],
)

cc_library(
    name = "warm_up",
    srcs = ["warm_up.cc"],
    hdrs = ["warm_up.h"],
    deps = ["@conda//:torch"],
)

cc_binary(
    name = "opjudge-worker",
    visibility = ["//visibility:public"],
    deps = [
        ":cuda_backend",
        ":worker_main",
        "@conda//:recent_libstdcxx",
    ],
)

# Needs an implementation of `:backend`.
cc_library(
    name = "worker_main",
    srcs = ["worker_main.cc"],
    visibility = ["//tests/simulator:__pkg__"],
    deps = [
        ":backend",
        ":gpu",
        ":judge",
        ":sandbox",
        ":tensor_memory",
        ":verdict",
        ":warm_up",
        "//common:channel",
        "//common:shared_memory",
        "//common:upb",
        "//proto:upb",
        "//server/bench_functions:built_in",
        "//server/bench_functions:registry",
    ],
)

cc_test(
    name = "replay_test",
    size = "small",
    srcs = ["replay_test.cc"],
    deps = [
        ":judge",
        ":operator_cache",
        ":operator_table",
        "//common:upb",
        "//server/bench_functions:registry",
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
        ":expectation",
        ":invocation",
        "//common:upb",
        "//server/standards:exact",
        "@conda//:torch",
    ],
)

cc_library(
    name = "random_law",
    srcs = ["random_law.cc"],
    hdrs = ["random_law.h"],
    deps = [
        ":invocation",
        ":tensor_logic",
        "@conda//:torch",
    ],
)

cc_library(
    name = "random_statistics",
    srcs = ["random_statistics.cc"],
    hdrs = ["random_statistics.h"],
    deps = [
        ":random_law",
        "//server/standards:values",
        "@conda//:torch",
    ],
)

cc_library(
    name = "random",
    srcs = ["random.cc"],
    hdrs = ["random.h"],
    deps = [
        ":claims",
        ":failure",
        ":invocation",
        ":random_law",
        ":random_statistics",
        ":replay",
        ":tensor_logic",
        ":verdict",
        "//server/bench_functions:dropout_mask",
        "//server/standards:calibrated",
        "@conda//:torch",
    ],
)

cc_library(
    name = "fixed_trial",
    srcs = ["fixed_trial.cc"],
    hdrs = ["fixed_trial.h"],
    deps = [
        ":appeal",
        ":calibration",
        ":claims",
        ":factors",
        ":invocation",
        ":replay",
        ":verdict",
        "//common:gravity",
        "//common:standard",
        "//common:upb",
        "//server/standards:fixed",
        "//server/standards:metrics",
    ],
)

cc_library(
    name = "compare",
    srcs = ["compare.cc"],
    hdrs = ["compare.h"],
    deps = [
        ":calibration",
        ":claims",
        ":invocation",
        ":operator_table",
        ":verdict",
        "//common:standard",
        "//proto:upb",
        "//server/standards:calibrated",
        "//server/standards:exact",
        "//server/standards:fixed",
        "//server/standards:metrics",
        "@conda//:torch",
    ],
)

cc_library(
    name = "bench_operator",
    srcs = ["bench_operator.cc"],
    hdrs = ["bench_operator.h"],
    deps = [
        ":invocation",
        ":replay",
        "//server/bench_functions:registry",
        "@conda//:torch",
    ],
)

cc_library(
    name = "heads",
    srcs = ["heads.cc"],
    hdrs = ["heads.h"],
    deps = [
        ":invocation",
        "@conda//:torch",
    ],
)

cc_library(
    name = "parts",
    srcs = ["parts.cc"],
    hdrs = ["parts.h"],
    deps = [
        ":heads",
        ":invocation",
        ":verdict",
    ],
)

cc_library(
    name = "products",
    srcs = ["products.cc"],
    hdrs = ["products.h"],
    deps = ["@conda//:torch"],
)

cc_library(
    name = "meter",
    srcs = ["meter.cc"],
    hdrs = ["meter.h"],
    deps = [
        "//server/standards:assessment",
        "//server/standards:calibrated",
        "//server/standards:exact",
        "//server/standards:metrics",
        "//server/standards:tolerance",
        "//server/standards:values",
    ],
)

cc_library(
    name = "backend",
    hdrs = ["backend.h"],
    visibility = ["//tests/simulator:__pkg__"],
    deps = [
        ":meter",
        "@conda//:torch",
    ],
)

cc_library(
    name = "kernel_meter",
    hdrs = ["kernel_meter.h"],
    visibility = ["//tests/simulator:__pkg__"],
    deps = [
        ":meter",
        "//server/standards:device_kernels",
    ],
)

cc_library(
    name = "cuda_backend",
    srcs = ["cuda_backend.cc"],
    deps = [
        ":backend",
        ":kernel_meter",
    ],
    alwayslink = True,
)

cc_library(
    name = "device_blobs",
    srcs = ["device_blobs.cc"],
    hdrs = ["device_blobs.h"],
    deps = [
        "//common:upb",
        "//proto:upb",
        "@conda//:torch",
    ],
)

cc_library(
    name = "gpu",
    srcs = ["gpu.cc"],
    hdrs = ["gpu.h"],
    deps = [
        ":claims",
        ":device_blobs",
        ":failure",
        ":invocation",
        ":meter",
        ":parts",
        ":trial",
        ":verdict",
        "//common:upb",
        "//proto:upb",
        "@conda//:torch",
    ],
)

cc_test(
    name = "device_blobs_test",
    size = "small",
    srcs = ["device_blobs_test.cc"],
    data = ["//tests/simulator:libsimulator.so"],
    deps = [
        ":device_blobs",
        "@conda//:gtest",
    ],
)

cc_library(
    name = "evidence",
    srcs = ["evidence.cc"],
    hdrs = ["evidence.h"],
    deps = [
        ":invocation",
        ":verdict",
        "//common:upb",
        "//common/aten:pack",
        "//proto:enums",
        "@conda//:torch",
    ],
)

cc_library(
    name = "expectation",
    srcs = ["expectation.cc"],
    hdrs = ["expectation.h"],
    deps = [
        ":claims",
        ":strata",
        ":tensor_logic",
        "//proto:enums",
        "//server/standards:allowance",
        "@conda//:torch",
    ],
)

cc_library(
    name = "overflow",
    srcs = ["overflow.cc"],
    hdrs = ["overflow.h"],
    deps = [
        ":claims",
        ":invocation",
        ":replay",
        ":verdict",
        "//common/aten:non_finite",
    ],
)

cc_library(
    name = "rerun_tests",
    srcs = ["rerun_tests.cc"],
    hdrs = ["rerun_tests.h"],
    deps = [
        ":calibration",
        ":expectation",
        ":strata",
        "//common/aten:swap_rows",
        "//server/standards:exact",
        "@conda//:torch",
    ],
)

cc_library(
    name = "self_check",
    srcs = ["self_check.cc"],
    hdrs = ["self_check.h"],
    deps = [
        ":claims",
        ":invocation",
        ":rerun_tests",
        ":verdict",
        "//common:gravity",
        "//common:upb",
        "@conda//:torch",
    ],
)

cc_library(
    name = "substitute",
    srcs = ["substitute.cc"],
    hdrs = ["substitute.h"],
    deps = [
        ":calibration",
        ":claims",
        ":invocation",
        ":replay",
        ":rerun_tests",
        ":tensor_logic",
        "//common:substitute",
        "//common:upb",
        "//common/aten:pack",
        "@conda//:torch",
    ],
)

cc_library(
    name = "hearing",
    srcs = ["hearing.cc"],
    hdrs = ["hearing.h"],
    deps = [
        ":compare",
        ":contract",
        ":failure",
        ":fixed_trial",
        ":gpu",
        ":invocation",
        ":operator_cache",
        ":parts",
        ":random",
        ":self_check",
        ":substitute",
        ":tensor_memory",
        ":trial",
        ":verdict",
        "//common:standard",
        "//common:upb",
    ],
)

cc_library(
    name = "operator_cache",
    srcs = ["operator_cache.cc"],
    hdrs = ["operator_cache.h"],
    deps = [
        ":bench_operator",
        ":invocation",
        ":products",
        "//common:upb",
        "//server/bench_functions:registry",
        "@conda//:torch",
    ],
)

cc_library(
    name = "tensor_logic",
    hdrs = ["tensor_logic.h"],
    deps = ["@conda//:torch"],
)
