version: v2
modules:
  # Imports are rooted at the repository, like C++ includes.
  - path: .
    includes: [proto]
lint:
  use: [STANDARD]
  except:
    # The package's folders lie under proto/.
    - PACKAGE_DIRECTORY_MATCH
