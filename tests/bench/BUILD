cc_binary(
    name = "kernel_bench",
    srcs = ["kernel_bench.cc"],
    copts = ["-fopenmp-simd"],
    deps = [
        "//server/standards:exact",
        "//server/standards:metrics",
        "@conda//:benchmark",
        "@conda//:highway",
    ],
)
