package(default_visibility = ["//visibility:private"])

USERS = [
    "//cli:__subpackages__",
    "//client:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
]

cc_library(
    name = "pem",
    srcs = ["pem.cc"],
    hdrs = ["pem.h"],
    deps = [
        "@conda//:absl",
        "@conda//:openssl",
    ],
)

cc_library(
    name = "tcp",
    srcs = ["tcp.cc"],
    hdrs = ["tcp.h"],
    deps = [
        "//common:file_descriptor",
        "@conda//:absl",
    ],
)

cc_library(
    name = "identity",
    srcs = ["identity.cc"],
    hdrs = ["identity.h"],
    visibility = USERS,
    deps = [
        ":pem",
        "//common:file_descriptor",
        "@conda//:absl",
        "@conda//:openssl",
    ],
)

cc_library(
    name = "authority",
    srcs = [
        "authority.cc",
        "authority_files.cc",
    ],
    hdrs = ["authority.h"],
    visibility = USERS,
    deps = [
        ":identity",
        ":pem",
        "//common:file_descriptor",
        "@conda//:absl",
        "@conda//:openssl",
    ],
)

cc_library(
    name = "diagnose",
    srcs = ["diagnose.cc"],
    hdrs = ["diagnose.h"],
    visibility = USERS,
    deps = [
        ":identity",
        ":pem",
        ":tcp",
        "@conda//:absl",
        "@conda//:openssl",
    ],
)

cc_test(
    name = "tls_test",
    size = "small",
    srcs = [
        "diagnose_test.cc",
        "identity_test.cc",
    ],
    deps = [
        ":authority",
        ":diagnose",
        ":identity",
        ":pem",
        "//common:file_descriptor",
        "@conda//:absl",
        "@conda//:grpc",
        "@conda//:gtest",
        "@conda//:openssl",
    ],
)
