package(default_visibility = ["//visibility:private"])

USERS = [
    "//cli:__subpackages__",
    "//msprobe:__subpackages__",
    "//client:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
]

cc_library(
    name = "pem",
    srcs = ["pem.cc"],
    hdrs = ["pem.h"],
    visibility = USERS,
    deps = [
        "@conda//:absl",
        "@conda//:openssl",
    ],
)

cc_library(
    name = "tcp",
    srcs = ["tcp.cc"],
    hdrs = ["tcp.h"],
    visibility = USERS,
    deps = [
        "//common:address",
        "//common:file_descriptor",
        "@conda//:absl",
    ],
)

cc_library(
    name = "files",
    srcs = ["files.cc"],
    hdrs = ["files.h"],
    visibility = USERS,
    deps = [
        "//common:file_descriptor",
        "//common:write_all",
        "@conda//:absl",
    ],
)

cc_library(
    name = "passphrase",
    srcs = ["passphrase.cc"],
    hdrs = ["passphrase.h"],
    deps = [
        ":files",
        ":pem",
        "//common:file_descriptor",
        "@conda//:absl",
        "@conda//:openssl",
    ],
)

cc_library(
    name = "identity",
    srcs = [
        "chain.cc",
        "identity.cc",
    ],
    hdrs = [
        "chain.h",
        "identity.h",
    ],
    visibility = USERS,
    deps = [
        ":files",
        ":passphrase",
        ":pem",
        "@conda//:absl",
        "@conda//:openssl",
    ],
)

cc_library(
    name = "tls_folder",
    srcs = ["tls_folder.cc"],
    hdrs = ["tls_folder.h"],
    visibility = USERS,
    deps = [
        ":files",
        ":identity",
        ":passphrase",
        ":pem",
        "@conda//:absl",
    ],
)

cc_library(
    name = "revocations",
    srcs = ["revocations.cc"],
    hdrs = ["revocations.h"],
    visibility = USERS,
    deps = [
        ":pem",
        "@conda//:absl",
        "@conda//:openssl",
    ],
)

cc_library(
    name = "authority",
    srcs = [
        "authority.cc",
        "authority_crl.cc",
        "authority_folder.cc",
    ],
    hdrs = [
        "authority.h",
        "authority_folder.h",
    ],
    visibility = USERS,
    deps = [
        ":files",
        ":identity",
        ":passphrase",
        ":pem",
        ":revocations",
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
        "revocation_test.cc",
    ],
    deps = [
        ":authority",
        ":diagnose",
        ":files",
        ":identity",
        ":pem",
        ":revocations",
        ":tls_folder",
        "//common:file_descriptor",
        "@conda//:absl",
        "@conda//:grpc",
        "@conda//:gtest",
        "@conda//:openssl",
    ],
)
