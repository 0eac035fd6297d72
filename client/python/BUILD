cc_library(
    name = "object",
    hdrs = ["object.h"],
    deps = ["@conda//:python_headers"],
)

cc_library(
    name = "frame_locator",
    srcs = ["frame_locator.cc"],
    hdrs = ["frame_locator.h"],
    deps = [
        ":callback",
        ":object",
        "//client/capture:site",
    ],
)

cc_library(
    name = "values",
    srcs = ["values.cc"],
    hdrs = ["values.h"],
    deps = [
        ":object",
        "//client/capture:claim",
        "//common:standard",
        "//common/aten:dtype",
        "//common/aten:enum_names",
        "@conda//:torch",
    ],
)

cc_binary(
    name = "_native.abi3.so",
    srcs = ["native.cc"],
    additional_linker_inputs = ["exports.lds"],
    linkopts = ["-Wl,--version-script=$(location exports.lds)"],
    linkshared = True,
    visibility = ["//:__pkg__"],
    deps = [
        ":callback",
        ":frame_locator",
        ":interruption",
        ":object",
        ":values",
        "//client/capture:agent_process",
        "//client/capture:hook",
        "//client/capture:numerics",
        "//client/capture:output_log",
        "//client/capture:session",
        "@conda//:recent_libstdcxx",
    ],
)

filegroup(
    name = "sources",
    srcs = glob(
        ["opjudge/**"],
        exclude = ["**/__pycache__/**"],
    ),
    visibility = ["//:__pkg__"],
)

cc_library(
    name = "callback",
    srcs = ["callback.cc"],
    hdrs = ["callback.h"],
    deps = [
        ":interruption",
        ":object",
    ],
)

cc_library(
    name = "interruption",
    srcs = ["interruption.cc"],
    hdrs = ["interruption.h"],
    deps = [":object"],
)
