default_branch: main
unreleased_version_title: "0.1.0"
