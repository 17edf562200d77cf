//! Changes links, and keeps the rates that the driver plays in step with them.

use super::{Id, Machine};
use crate::support::description::{Link, Uplink, gb_s};

// The shares of the line rate that a healthy machine's copies reach.
const NEAR_H2D_SHARE: f64 = 0.832;
const NEAR_D2H_SHARE: f64 = 0.84;
const FAR_H2D_SHARE: f64 = 0.81;
const FAR_D2H_SHARE: f64 = 0.76;
const UPLINK_SHARE: f64 = 0.84;

impl Machine {
    /// Sets the state of the link above a device. Every GPU's rates are then worked out anew.
    pub fn train(&mut self, device: Id, state: Link) -> &mut Self {
        self.set_link(device, state);
        self.derive_rates();
        self
    }

    /// Makes the port above a device support no more than this.
    pub fn limit_slot(&mut self, device: Id, supports: Link) -> &mut Self {
        let port = self.port_of(device);
        self.functions[port].supports = supports;
        self.train(device, supports)
    }

    /// Both ends of a link show its state.
    pub(super) fn set_link(&mut self, device: Id, state: Link) {
        let port = self.port_of(device);
        self.functions[device].state = state;
        self.functions[port].state = state;
    }

    /// Gives each GPU the rates of a healthy machine with these links.
    pub(super) fn derive_rates(&mut self) {
        for (index, &function) in self.gpus.iter().enumerate() {
            let ceiling = self.ceiling_gb_s(function);
            let uplink = self.uplink(function);
            let gpu = &mut self.driver.gpus[index];
            gpu.link = self.functions[function].state;
            gpu.uplink = uplink;
            gpu.near_gb_s = (NEAR_H2D_SHARE * ceiling, NEAR_D2H_SHARE * ceiling);
            gpu.far_gb_s = (FAR_H2D_SHARE * ceiling, FAR_D2H_SHARE * ceiling);
        }
    }

    /// The line rate of the slowest link between a device and the host.
    fn ceiling_gb_s(&self, device: Id) -> f64 {
        self.ancestry(device)
            .map(|function| gb_s(function.state))
            .fold(f64::MAX, f64::min)
    }

    /// `None` for a device on a root port.
    fn uplink(&self, device: Id) -> Option<Uplink> {
        let switch = self.functions[self.port_of(device)].parent?;
        Some(Uplink {
            switch: self.address(switch),
            gb_s: UPLINK_SHARE * gb_s(self.functions[switch].state),
        })
    }
}
