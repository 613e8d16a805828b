about: msal gets a token from 169.254.169.254, never retries, and crashes on an answer that is not JSON.
include: [setup/azure-vm.yaml]
steps:
  - write_file:
      path: ask.py
      text: |
        import sys, msal, requests
        client = msal.ManagedIdentityClient(msal.SystemAssignedManagedIdentity(), http_client=requests.Session())
        answer = client.acquire_token_for_client(resource="api://demo")
        print(answer["token_type"]) if "access_token" in answer else sys.exit(answer)
  - exec: { command: &ask [python3, ask.py], prints: Bearer }
  - expect_requests: { fake: azure, because: new token of identity demo, count: 1 }
  - fault: { fake: azure, status: 500, count: 1 }
  - exec: { command: *ask, exits: 1, prints: Failed to retrieve token from the Active directory }
  - expect_requests: { fake: azure, count: 1 }
  - fault: { fake: azure, kind: malformed, count: 1 }
  - exec: { command: *ask, exits: 1, prints: JSONDecodeError }
