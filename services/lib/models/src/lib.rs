//! Every Candle model. No other crate depends on Candle, and this one knows nothing of cases or services.

mod adam;
pub mod dyam;
pub mod mil;
pub mod simta;
