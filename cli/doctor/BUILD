exports_files(["probe.py"])

cc_library(
    name = "command",
    srcs = ["command.cc"],
    hdrs = ["command.h"],
    visibility = ["//cli:__pkg__"],
    deps = [
        ":doctor",
        "//cli:flags",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "doctor",
    srcs = ["doctor.cc"],
    hdrs = ["doctor.h"],
    deps = [
        ":probe",
        "//cli:findings",
        "//cli:messages",
        "//cli:options",
        "//cli:server_link",
        "//cli:terminal",
        "//cli/offline:status",
        "//client/transport:agent",
        "//common:run_name",
        "//common:text",
        "//common:version",
        "//common/tls:tcp",
        "@conda//:absl",
    ],
)

cc_library(
    name = "probe",
    srcs = ["probe.cc"],
    hdrs = ["probe.h"],
    deps = [
        "//cli:child",
        "//cli:environment",
        "//cli:installation",
        "//common:channel",
        "@conda//:absl",
    ],
)
