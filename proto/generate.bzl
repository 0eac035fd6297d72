"""Runs protoc."""

_PLUGINS = {
    "grpc": "@conda//:grpc_cpp_plugin",
    "upb": "@conda//:protoc-gen-upb",
    "upb_minitable": "@conda//:protoc-gen-upb_minitable",
}

def generate(name, protos, generator, suffix):
    """Generates one kind of file from each of `protos`.

    Args:
      name: the name of the rule.
      protos: the files to compile. They may import any file of the package.
      generator: "cpp", "grpc", "upb" or "upb_minitable".
      suffix: what takes the place of ".proto" in the names of the wanted files.

    Returns:
      The generated files.
    """
    tools = ["@conda//:protoc"]
    command = ["$(location @conda//:protoc)", "--{}_out=$(GENDIR)".format(generator)]
    if generator in _PLUGINS:
        tools.append(_PLUGINS[generator])
        command.append("--plugin=protoc-gen-{}=$(location {})".format(generator, tools[-1]))
    outs = [proto.removesuffix(".proto") + suffix for proto in protos]
    native.genrule(
        name = name,
        srcs = native.glob(["**/*.proto"]),
        outs = outs,
        cmd = " ".join(command + ["$(location {})".format(proto) for proto in protos]),
        tools = tools,
    )
    return outs
