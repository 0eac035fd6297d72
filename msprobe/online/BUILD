package(default_visibility = ["//msprobe:__subpackages__"])

cc_library(
    name = "serve",
    srcs = ["serve.cc"],
    hdrs = ["serve.h"],
    deps = [
        ":certificates",
        ":results",
        "//cli:messages",
        "//cli:serving",
        "//cli:signals",
        "//cli:submitter",
        "//client/transport/recording:reader",
        "//common:standard",
        "//msprobe/config",
        "//msprobe/config:section",
        "//msprobe/csv:output_folder",
        "@conda//:absl",
    ],
)

cc_library(
    name = "api_list",
    srcs = ["api_list.cc"],
    hdrs = ["api_list.h"],
    deps = [
        "//common:selection",
        "@conda//:absl",
    ],
)

cc_library(
    name = "certificates",
    srcs = ["certificates.cc"],
    hdrs = ["certificates.h"],
    deps = [
        "//cli:shell",
        "//common/tls:files",
        "//common/tls:identity",
        "//common/tls:pem",
        "//msprobe/config",
        "@conda//:absl",
        "@conda//:openssl",
    ],
)

cc_library(
    name = "results",
    srcs = ["results.cc"],
    hdrs = ["results.h"],
    deps = [
        ":api_list",
        "//cli:findings",
        "//cli:messages",
        "//msprobe/config",
        "//msprobe/csv:rank_tables",
        "//msprobe/offline:known_apis",
        "//server/sink:forwarding_sink",
        "@conda//:absl",
    ],
)

cc_library(
    name = "settings_command",
    srcs = ["settings_command.cc"],
    hdrs = ["settings_command.h"],
    deps = [
        ":certificates",
        "//cli:messages",
        "//msprobe/config",
        "@conda//:cli11",
        "@conda//:json",
    ],
)
