use serde_json::{Value, json};
use understudy_binding::{Model, Release};

#[test]
fn every_verdict_recorded_from_consul_agrees() {
    let lines: Vec<_> = include_str!("../data/selector-verdicts.jsonl").lines().collect();
    assert_eq!(lines.len(), 195);
    for line in lines {
        let case: Value = serde_json::from_str(line).unwrap();
        let config =
            json!({ "ClaimMappings": case["claim_mappings"], "ListClaimMappings": case["list_claim_mappings"] });
        let acl = crate::acl(config, vec![crate::rule(case["selector"].as_str().unwrap(), "service", "s")]);
        let judgement = Model::new(&acl, "m", Release::V1_8).unwrap().judge(&case["claims"]);
        assert_eq!(json!(judgement.verdicts), json!([case["verdict"]]), "{line}");
    }
}
