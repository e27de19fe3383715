conda_forge lint golangci-lint golangci-lint=2.12.2
