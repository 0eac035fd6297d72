package(default_visibility = ["//msprobe:__subpackages__"])

exports_files(
    ["read_csv.py"],
    visibility = ["//:__pkg__"],
)

cc_library(
    name = "csv_file",
    srcs = ["csv_file.cc"],
    hdrs = ["csv_file.h"],
    deps = [
        ":columns",
        ":output_folder",
        "//common:file_descriptor",
        "//common:text",
        "//common:write_all",
        "@conda//:absl",
    ],
)

cc_library(
    name = "tables",
    srcs = ["tables.cc"],
    hdrs = ["tables.h"],
    deps = [
        ":columns",
        ":csv_file",
        ":csv_reader",
        "//common:dtype",
        "//proto:messages",
        "//server/standards:criterion",
        "//server/standards:rules",
        "@conda//:absl",
    ],
)

cc_library(
    name = "columns",
    hdrs = ["columns.h"],
    deps = [
        "//proto:messages",
        "@conda//:absl",
    ],
)

cc_library(
    name = "compare",
    srcs = ["compare.cc"],
    hdrs = ["compare.h"],
    deps = [
        ":columns",
        ":details",
        ":three_way",
        ":three_way_rows",
        "//cli:messages",
        "//common:text",
        "@conda//:absl",
    ],
)

cc_library(
    name = "csv_reader",
    srcs = ["csv_reader.cc"],
    hdrs = ["csv_reader.h"],
    deps = [
        "//cli:environment",
        "//cli:installation",
        "//common:file_descriptor",
        "@conda//:absl",
    ],
)

cc_library(
    name = "details",
    srcs = ["details.cc"],
    hdrs = ["details.h"],
    deps = [
        ":columns",
        ":csv_file",
        ":csv_reader",
        "//cli:messages",
        "//common:dtype",
        "//common:text",
        "//proto:messages",
        "@conda//:absl",
    ],
)

cc_library(
    name = "three_way",
    srcs = ["three_way.cc"],
    hdrs = ["three_way.h"],
    deps = [
        ":details",
        "//proto:messages",
        "//server/report:names",
        "//server/standards:criterion",
        "//server/standards:rules",
        "@conda//:absl",
    ],
)

cc_library(
    name = "three_way_rows",
    srcs = ["three_way_rows.cc"],
    hdrs = ["three_way_rows.h"],
    deps = [
        ":columns",
        ":csv_file",
        ":details",
        ":three_way",
        "@conda//:absl",
    ],
)

cc_library(
    name = "rank_tables",
    srcs = ["rank_tables.cc"],
    hdrs = ["rank_tables.h"],
    deps = [
        ":tables",
        "//proto:messages",
        "//server/report:names",
        "@conda//:absl",
    ],
)

cc_library(
    name = "output_folder",
    srcs = ["output_folder.cc"],
    hdrs = ["output_folder.h"],
    deps = ["@conda//:absl"],
)
