about: Python's azure-identity gets tokens from 169.254.169.254, rides out a short fault and reports a refusal.
include: [setup/azure-vm.yaml]
steps:
  - write_file:
      path: ask.py
      text: |
        import sys, time, azure.identity
        credential = getattr(azure.identity, sys.argv[1])(**dict(pair.split("=") for pair in sys.argv[2:]))
        print("hours left:", round((credential.get_token_info("api://demo/.default").expires_on - time.time()) / 3600))
  - exec: { command: &managed [python3, ask.py, ManagedIdentityCredential], prints: "hours left: 24" }
  - expect_requests: { fake: azure, because: token of identity demo, count: 1 }
  - note: The default chain finds IMDS by itself.
    exec: { command: [python3, ask.py, DefaultAzureCredential], prints: "hours left: 24" }
  - expect_requests: { fake: azure, because: token of identity demo, count: 1 }

  - fault: { fake: azure, status: 429, count: 2 }
  - exec: { command: *managed, prints: "hours left: 24" }
  - expect_requests: { fake: azure, count: 3 }
  - note: It gives up after six attempts.
    fault: { fake: azure, status: 429, retry_after: 1s }
  - exec: { command: *managed, exits: 1, prints: Temporarily throttled }
  - expect_requests: { fake: azure, count: 6 }
  - lift: { fake: azure }

  - attach_identity: { name: other }
  - exec: { command: *managed, exits: 1, prints: Multiple user assigned identities exist }
  - expect_requests: { fake: azure, count: 1 }
  - exec: { command: [python3, ask.py, ManagedIdentityCredential, client_id=$(identity.other.client_id)] }
  - expect_requests: { fake: azure, because: token of identity other, count: 1 }
