cc_binary(
    name = "libsimulator.so",
    testonly = True,
    srcs = [
        "backend.cc",
        "kernels.cc",
        "launch.cc",
        "launch.h",
        "matmul.cc",
        "memory.cc",
        "memory.h",
        "streams.cc",
        "streams.h",
        "tensors.cc",
    ],
    # PyTorch's kernels do the work, and its headers compile faster this way.
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    linkshared = True,
    deps = ["@conda//:torch"],
)
