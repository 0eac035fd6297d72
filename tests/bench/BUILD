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

cc_binary(
    name = "cpp_bench",
    srcs = [
        "cpp_bench.cc",
        "//client/cpp:libopjudge.so",
    ],
    deps = [
        "//client/cpp:public_header",
        "@conda//:torch",
    ],
)

cc_binary(
    name = "sink_bench",
    srcs = ["sink_bench.cc"],
    deps = [
        "//server/sink:open",
        "@conda//:absl",
    ],
)
