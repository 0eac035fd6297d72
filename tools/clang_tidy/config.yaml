# Checks that find bugs or keep the code uniform. The static analyzer is too slow to be among them.
Checks:
  - -*
  - bugprone-*
  # These fire on sound code far more often than on bugs.
  - -bugprone-easily-swappable-parameters
  - -bugprone-exception-escape
  - -bugprone-implicit-widening-of-multiplication-result
  - -bugprone-macro-parentheses
  - -bugprone-multi-level-implicit-pointer-conversion
  - -bugprone-narrowing-conversions
  - -bugprone-throwing-static-initialization
  # A flow analysis, which can take minutes on one function.
  - -bugprone-unchecked-optional-access
  # Tests seed their generators on purpose.
  - -bugprone-random-generator-seed
  - performance-*
  - -performance-enum-size
  - -performance-no-int-to-ptr
  - google-build-using-namespace
  - google-explicit-constructor
  - misc-definitions-in-headers
  - misc-misplaced-const
  - misc-redundant-expression
  - misc-throw-by-value-catch-by-reference
  - misc-unused-alias-decls
  - misc-unused-using-decls
  - modernize-loop-convert
  - modernize-make-shared
  - modernize-make-unique
  - modernize-redundant-void-arg
  - modernize-use-emplace
  - modernize-use-equals-default
  - modernize-use-nullptr
  - modernize-use-override
  - modernize-use-starts-ends-with
  - modernize-use-using
  - readability-container-contains
  - readability-container-size-empty
  - readability-duplicate-include
  - readability-identifier-naming
  - readability-inconsistent-declaration-parameter-name
  - readability-misleading-indentation
  - readability-redundant-control-flow
  - readability-redundant-smartptr-get
  - readability-redundant-string-cstr
  - readability-string-compare
WarningsAsErrors: "*"
# Libraries and generated code are system headers, which this does not reach.
HeaderFilterRegex: .*
CheckOptions:
  readability-identifier-naming.NamespaceCase: lower_case
  readability-identifier-naming.ClassCase: CamelCase
  readability-identifier-naming.EnumCase: CamelCase
  readability-identifier-naming.TypeAliasCase: CamelCase
  readability-identifier-naming.EnumConstantCase: CamelCase
  readability-identifier-naming.EnumConstantPrefix: k
  readability-identifier-naming.ConstexprVariableCase: CamelCase
  readability-identifier-naming.ConstexprVariablePrefix: k
  readability-identifier-naming.MacroDefinitionCase: UPPER_CASE
  readability-identifier-naming.ParameterCase: lower_case
  readability-identifier-naming.PrivateMemberCase: lower_case
  readability-identifier-naming.PrivateMemberSuffix: _
  # Methods are left out, because accessors are named like variables.
  readability-identifier-naming.GlobalFunctionCase: CamelCase
  readability-identifier-naming.GlobalFunctionIgnoredRegexp: PyInit_.*
