about: A renamed service or a changed count leaves running allocations alone. A new port replaces them.
jobs:
  web: { services: [{ name: web, port: http }] }
steps:
  - deploy: { job: web }
  - deploy: { job: web, spec: { services: [{ name: shop, port: http }] } }
  - expect_allocation: { job: web, new: false }
  - expect_catalog: { service: web, instances: 0 }
  - expect_catalog: { service: shop, instances: 1 }
  - deploy: { job: web, spec: { count: 2, services: [{ name: shop, port: http }] } }
  - expect_catalog: { service: shop, instances: 2 }
  - deploy: { job: web, spec: { services: [{ name: shop, port: https }] } }
  - expect_allocation: { job: web, new: true }
  - expect_catalog: { service: shop, instances: 1 }
  - note: A name that is no DNS label is refused at submission.
    deploy: { job: web, spec: { services: [{ name: shop_front, port: https }] } }
    refused: { says: shop_front }
