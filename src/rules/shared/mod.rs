//! What several rules have in common.

pub mod commands;
pub mod links;
pub mod loss;
pub mod rates;
pub mod training;
