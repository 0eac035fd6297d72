package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "dtype",
    srcs = ["dtype.cc"],
    hdrs = ["dtype.h"],
    deps = [
        "//common:dtype",
        "@conda//:torch",
    ],
)

cc_library(
    name = "enum_names",
    hdrs = ["enum_names.h"],
    deps = ["@conda//:torch"],
)

cc_library(
    name = "mutation",
    srcs = ["mutation.cc"],
    hdrs = ["mutation.h"],
    deps = ["@conda//:torch"],
)

cc_library(
    name = "decode",
    srcs = ["decode.cc"],
    hdrs = ["decode.h"],
    implementation_deps = [":is_number"],
    deps = [
        ":dtype",
        ":enum_names",
        "//common:layout",
        "//common:upb",
        "@conda//:torch",
    ],
)

cc_library(
    name = "encode",
    srcs = ["encode.cc"],
    hdrs = ["encode.h"],
    deps = [
        ":dtype",
        ":enum_names",
        ":is_number",
        "//common:layout",
        "//common:upb",
        "@conda//:torch",
    ],
)

cc_library(
    name = "pack",
    srcs = ["pack.cc"],
    hdrs = ["pack.h"],
    deps = [
        ":plain_dispatch",
        "//common:layout",
        "@conda//:torch",
    ],
)

cc_test(
    name = "round_trip_test",
    size = "small",
    srcs = ["round_trip_test.cc"],
    deps = [
        ":decode",
        ":encode",
        ":pack",
        "//common:upb",
        "@conda//:gtest",
        "@conda//:torch",
    ],
)

cc_library(
    name = "plain_dispatch",
    hdrs = ["plain_dispatch.h"],
    deps = ["@conda//:torch"],
)

cc_library(
    name = "for_each_tensor",
    hdrs = ["for_each_tensor.h"],
    deps = ["@conda//:torch"],
)

cc_library(
    name = "non_finite",
    srcs = ["non_finite.cc"],
    hdrs = ["non_finite.h"],
    deps = [
        ":dtype",
        ":pack",
        ":plain_dispatch",
        "@conda//:torch",
    ],
)

cc_library(
    name = "swap_rows",
    hdrs = ["swap_rows.h"],
    deps = ["@conda//:torch"],
)

cc_library(
    name = "is_number",
    hdrs = ["is_number.h"],
)
