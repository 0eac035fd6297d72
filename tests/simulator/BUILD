cc_binary(
    name = "libsimulator.so",
    testonly = True,
    srcs = [
        "backend.cc",
        "gpu_mode.h",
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
    visibility = ["//server/replay:__pkg__"],
    deps = ["@conda//:torch"],
)

cc_binary(
    name = "opjudge-worker",
    testonly = True,
    srcs = ["gpu_backend.cc"],
    deps = [
        "//server/replay:backend",
        "//server/replay:kernel_meter",
        "//server/replay:worker_main",
    ],
)

# All that the end-to-end tests take from here.
filegroup(
    name = "simulator",
    testonly = True,
    srcs = [
        ":libsimulator.so",
        ":opjudge-worker",
        "//server/standards:libopjudge_host_kernels.so",
    ],
)
