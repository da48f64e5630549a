//! Deep-CT on a real chest.

use serde_json::json;

use super::shared;
use crate::support::*;

#[test]
#[ignore = "needs ../shared"]
fn a_real_chest_goes_from_upload_to_a_risk_a_curve_and_an_attention_map() {
    let Server { api, data, .. } = &Server::start();
    run(&["models", "add", &text(CHESTS.join("model")), "--data-dir", &text(data.path())]);
    let case = api.create_case(&json!({"test_case": true}));
    api.upload(&case, "kind=ct", &shared("radiology/whole_chest/image.nii.gz")).expect(201);
    let prediction = api.predict(&case, "model");
    assert!(
        prediction["risk"].as_f64().unwrap() > 0.0 && prediction["survival"][0]["points"][0]["probability"].is_number()
    );
    // It was trained on drawings, and says that this is not one.
    assert!(prediction["warnings"].to_string().contains("less like Deep-CT's training scans"), "{prediction}");
    let map = image::load_from_memory(&api.get(prediction["chest"]["attention_map"].as_str().unwrap()).bytes).unwrap();
    assert_eq!((map.width(), map.height()), (768, 2 * 192 + 16));
}
