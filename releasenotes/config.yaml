default_branch: main
unreleased_version_title: "0.2.0"
