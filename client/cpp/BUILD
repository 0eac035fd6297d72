exports_files(
    ["judge.h"],
    visibility = ["//:__pkg__"],
)

cc_library(
    name = "header",
    hdrs = ["judge.h"],
    deps = ["@conda//:torch"],
)

# As users include it.
cc_library(
    name = "public_header",
    hdrs = ["judge.h"],
    include_prefix = "opjudge",
    strip_include_prefix = ".",
    visibility = ["//visibility:public"],
    deps = ["@conda//:torch"],
)

cc_binary(
    name = "libopjudge.so",
    srcs = ["judge.cc"],
    additional_linker_inputs = ["exports.lds"],
    linkopts = [
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,-soname,libopjudge.so",
        "-ldl",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [
        ":header",
        ":verdict_file",
        "//client/capture:agent_process",
        "//client/capture:claim",
        "//client/capture:hook",
        "@conda//:recent_libstdcxx",
    ],
)

cc_library(
    name = "verdict_file",
    srcs = ["verdict_file.cc"],
    hdrs = ["verdict_file.h"],
    deps = [
        ":header",
        "//common:file_descriptor",
        "@conda//:json",
    ],
)
