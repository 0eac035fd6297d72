# Users need no Bazel for a plugin. This target keeps the example compiling and linted.
cc_binary(
    name = "fused_layer_norm.so",
    srcs = ["fused_layer_norm.cc"],
    linkshared = True,
    deps = ["//server/bench_functions:installed_header"],
)
