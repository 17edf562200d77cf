//! The steps of probing, in their order.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::Engine;
use crate::base::Text;
use crate::evidence::{ByteCheck, Company, CopyKind, CounterKind, GpuKey, Memory};
use crate::live::driver::{Copy, Fault, Home, Length, Rates, Reply, Request, Worker};
use crate::live::probe::plan::{FAR_MEMORY, PEER_COPIES, Seat, are_neighbours};
use crate::live::probe::skip;
use crate::live::probe::supervisor::{Mishaps, side_by_side};
use crate::live::probe::turns::{Turns, uplink_waves};
use crate::machine::Endpoint;
use crate::pci::Address;

const REPEAT: Duration = Duration::from_millis(200);
const TOGETHER: Duration = Duration::from_millis(15);
const LINK_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
enum Pass<'a> {
    First(&'a Turns<'a>),
    Repeat,
}

/// One attempt, in one worker. A GPU that fails sits out the rest of it.
pub struct Round<'a> {
    engine: &'a Engine<'a>,
    worker: &'a Worker,
    gpus: &'a [Address],
    mishaps: Mutex<Mishaps>,
}

impl<'a> Round<'a> {
    /// Opens the GPUs that the worker does not have yet, and takes the steps.
    pub fn take(
        engine: &'a Engine,
        worker: &'a Worker,
        gpus: &'a [Address],
        steps: fn(&Round),
    ) -> Mishaps {
        let round = Self {
            engine,
            worker,
            gpus,
            mishaps: Mutex::default(),
        };
        round.open();
        steps(&round);
        round.mishaps.into_inner().unwrap()
    }

    fn seats(&self, among: &[Address]) -> Vec<&'a Seat> {
        let mishaps = self.mishaps.lock().unwrap();
        let is_in = |seat: &&Seat| {
            among.contains(&seat.address)
                && self.gpus.contains(&seat.address)
                && !mishaps.contains_key(&seat.address)
        };
        self.engine.plan.seats.iter().filter(is_in).collect()
    }

    fn note<T>(&self, gpu: Address, during: &'static str, outcome: Result<T, Fault>) -> Option<T> {
        outcome
            .map_err(|fault| {
                _ = self
                    .mishaps
                    .lock()
                    .unwrap()
                    .entry(gpu)
                    .or_insert((during, fault))
            })
            .ok()
    }

    /// Does the same for several GPUs side by side.
    fn each(
        &self,
        gpus: &[Address],
        during: &'static str,
        work: impl Fn(&Seat) -> Result<(), Fault> + Sync,
    ) {
        (self.engine.progress)(during);
        side_by_side(&self.seats(gpus), |seat| {
            self.note(seat.address, during, work(seat))
        });
    }

    /// Notes where new host buffers are. Returns whether the last is where it should be.
    fn house(
        &self,
        seat: &Seat,
        request: &Request,
        homes: &[(bool, &Home)],
    ) -> Result<bool, Fault> {
        let Reply::Housed(problems) = self.worker.ask(request)? else {
            return Err(Fault::Died);
        };
        let only_node = self.engine.machine.numa.host_nodes.only();
        for (&(away, home), problem) in homes.iter().zip(&problems) {
            self.engine.housed.lock().unwrap().insert(
                (seat.address, away),
                home.node.filter(|_| problem.is_none()).or(only_node),
            );
            let refusal = problem.as_ref().map(|why| {
                Fault::refused(
                    why.clone(),
                    "run on the host, or give the container CAP_SYS_NICE",
                    false,
                )
            });
            self.engine
                .results
                .lock()
                .unwrap()
                .skipped
                .extend(refusal.map(|refusal| skip(seat.address, FAR_MEMORY, &refusal)));
        }
        Ok(problems.last().is_some_and(Option::is_none))
    }

    fn open(&self) {
        let unopened: Vec<Address> = self
            .gpus
            .iter()
            .copied()
            .filter(|&gpu| !self.worker.has_opened(gpu))
            .collect();
        self.each(&unopened, "creating a context", |seat| {
            let homes: Vec<_> = [(false, &seat.near)]
                .into_iter()
                .chain(seat.away.first().map(|home| (true, home)))
                .collect();
            let request = Request::Open {
                gpu: seat.address,
                bytes: seat.buffer_bytes,
                homes: homes.iter().map(|home| home.1.clone()).collect(),
            };
            self.house(seat, &request, &homes).map(drop)
        });
    }

    /// Keeps copies going on all seats while their links wake, and then for `window`, reading the links throughout.
    fn hold(
        &self,
        seats: &[&Seat],
        copy: impl Fn(&Seat) -> Copy,
        window: Duration,
    ) -> Vec<Result<Rates, Fault>> {
        let begin = |seat: &&Seat| {
            self.worker.begin(&Request::Copy {
                gpu: seat.address,
                copy: copy(seat),
                length: Length::UntilReleased,
            })
        };
        let calls: Vec<_> = seats.iter().map(begin).collect();
        let started: Vec<_> = calls.iter().map(|call| call.reply()).collect();
        // Only copies with the host load its links.
        let loads_links = |(seat, started): &(&&Seat, &Result<Reply, Fault>)| {
            started.is_ok() && copy(seat).memory != Memory::Device
        };
        let loaded: Vec<&Endpoint> = seats
            .iter()
            .zip(&started)
            .filter(loads_links)
            .map(|(seat, _)| &self.engine.machine.endpoints[seat.id])
            .collect();
        self.engine.links.wake(self.worker, &loaded);
        let end = Instant::now() + window;
        loop {
            self.engine.links.observe(self.worker, &loaded);
            std::thread::sleep(
                end.saturating_duration_since(Instant::now())
                    .min(LINK_INTERVAL),
            );
            if Instant::now() >= end || !self.worker.is_alive() {
                break;
            }
        }
        calls.iter().for_each(|call| call.release(window));
        let finish =
            |(call, started): (&crate::live::driver::Call, Result<Reply, Fault>)| match started
                .and_then(|_| call.reply())?
            {
                Reply::Copied(rates) => Ok(rates),
                _ => Err(Fault::Died),
            };
        calls.iter().zip(started).map(finish).collect()
    }

    fn wake(&self, seat: &Seat) -> Result<(), Fault> {
        let small = |seat: &Seat| Copy {
            bytes: seat.bytes / 8,
            ..seat.copy(CopyKind::H2d, Memory::Pinned)
        };
        self.hold(&[seat], small, Duration::ZERO)
            .remove(0)
            .map(drop)
    }

    fn measure(&self, seat: &Seat, copy: Copy, repeated: bool) -> Result<(), Fault> {
        let rates = match self
            .engine
            .plan
            .wishes
            .duration
            .max(repeated.then_some(REPEAT))
        {
            Some(window) => self.hold(&[seat], |_| copy, window).remove(0)?,
            None => {
                let length = seat.length(self.engine.machine, &copy);
                match self.worker.ask(&Request::Copy {
                    gpu: seat.address,
                    copy,
                    length,
                })? {
                    Reply::Copied(rates) => rates,
                    _ => return Err(Fault::Died),
                }
            }
        };
        self.engine
            .record(seat, &copy, rates, Company::Alone, repeated);
        Ok(())
    }

    fn measure_host(&self, seat: &Seat, away: bool, pass: Pass) -> Result<(), Fault> {
        self.wake(seat)?;
        let is_wanted = |copy: &Copy| match pass {
            Pass::First(turns) => turns.wants(seat.address, copy),
            Pass::Repeat => copy.memory == Memory::Pinned && copy.kind != CopyKind::Bidirectional,
        };
        let mut copies = self
            .engine
            .plan
            .host_copies(seat, away)
            .into_iter()
            .filter(is_wanted);
        copies.try_for_each(|copy| self.measure(seat, copy, matches!(pass, Pass::Repeat)))
    }

    /// A buffer that is not known to be on its node gives no figure.
    fn measure_away<'h>(
        &self,
        seat: &Seat,
        homes: impl Iterator<Item = &'h Home>,
        pass: Pass,
    ) -> Result<(), Fault> {
        for home in homes {
            let is_at = |away| {
                self.engine
                    .housed
                    .lock()
                    .unwrap()
                    .get(&(seat.address, away))
                    .copied()
                    .flatten()
            };
            let request = Request::Rehome {
                gpu: seat.address,
                home: home.clone(),
            };
            if is_at(false).is_some()
                && (is_at(true) == home.node || self.house(seat, &request, &[(true, home)])?)
            {
                self.measure_host(seat, true, pass)?;
            }
        }
        Ok(())
    }

    /// Whether anyone else is copying on a GPU's path now.
    fn rivalry(&self, seat: &Seat) -> Option<Text> {
        const QUIET_GB_S: f64 = 0.5;
        let machine = self.engine.machine;
        let gpu = &machine.endpoints[seat.id];
        let nics = || {
            machine
                .nics()
                .iter()
                .filter(|nic| are_neighbours(gpu, nic))
                .filter_map(|nic| self.engine.links.gauge(nic.address?))
        };
        let traffic = || {
            nics()
                .map(|nic| nic.traffic_bytes())
                .fold(0, u64::wrapping_add)
        };
        let (start, before) = (Instant::now(), traffic());
        let neighbours: Vec<_> = machine
            .gpus()
            .iter()
            .filter(|other| {
                other.record.answering && (other.id == gpu.id || are_neighbours(gpu, other))
            })
            .collect();
        let rival = |other: &&Endpoint| {
            Some(format!(
                "on {}, {}",
                other.label(),
                self.worker
                    .sample(other.address?, true)
                    .ok()?
                    .activity
                    .rivalry()?
            ))
        };
        let by_gpu = side_by_side(&neighbours, rival)
            .into_iter()
            .flatten()
            .next();
        let nic_gb_s = traffic().wrapping_sub(before) as f64 / start.elapsed().as_secs_f64() / 1e9;
        by_gpu
            .or((nic_gb_s > QUIET_GB_S).then(|| "a NIC on its path is busy".into()))
            .map(Text::from)
    }

    /// Repeats a bad figure alone, for longer and from every node, with a look for rivals before and after.
    fn repeat(&self, seat: &Seat) -> Result<(), Fault> {
        let before = self.rivalry(seat);
        if before.is_none() {
            self.measure_host(seat, false, Pass::Repeat)?;
            self.measure_away(seat, seat.away.iter().chain(&seat.elsewhere), Pass::Repeat)?;
        }
        if let Some(rival) = before.or_else(|| self.rivalry(seat)) {
            let mut results = self.engine.results.lock().unwrap();
            let own = results
                .measurements
                .iter_mut()
                .filter(|figure| figure.gpu == GpuKey::Address(seat.address));
            own.for_each(|figure| figure.contended = Some(rival.clone()));
        }
        Ok(())
    }

    fn check_bytes(&self, gpu: Address, peer: Option<Address>) -> Result<(), Fault> {
        let Reply::Checked { bytes, wrong_bytes } =
            self.worker.ask(&Request::CheckBytes { gpu, peer })?
        else {
            return Err(Fault::Died);
        };
        self.engine
            .results
            .lock()
            .unwrap()
            .byte_checks
            .push(ByteCheck {
                gpu,
                peer,
                bytes,
                wrong_bytes,
            });
        Ok(())
    }

    /// Comes last, because comparing pulls the buffers into the CPU's cache.
    fn finish(&self) {
        self.each(self.gpus, "checking copied bytes", |seat| {
            self.check_bytes(seat.address, None)?;
            let replays = self
                .worker
                .sample(seat.address, false)
                .ok()
                .and_then(|sample| sample.replays);
            self.engine
                .replays
                .lock()
                .unwrap()
                .extend(replays.map(|count| ((seat.address, CounterKind::Replays), count)));
            Ok(())
        });
    }

    fn in_turns(
        &self,
        away: bool,
        during: &'static str,
        work: impl Fn(&Seat, Pass) -> Result<(), Fault> + Sync,
    ) {
        let mut turns = Turns::new(
            self.engine.machine,
            self.engine.plan,
            &self.seats(self.gpus),
            away,
        );
        while let Some(wave) = turns.next_wave() {
            let earlier = self.engine.results.lock().unwrap().measurements.len();
            self.each(&wave, during, |seat| work(seat, Pass::First(&turns)));
            let figures = &mut self.engine.results.lock().unwrap().measurements;
            let standing = turns.settle(&figures[earlier..]);
            figures.splice(earlier.., standing);
        }
    }

    pub fn each_alone(&self) {
        let plan = self.engine.plan;
        self.in_turns(false, "copying", |seat, pass| {
            self.measure_host(seat, false, pass)
        });
        self.in_turns(true, "copying from a far node", |seat, pass| {
            self.measure_away(seat, seat.away.iter(), pass)
        });
        if plan.wishes.sizes.is_empty() {
            self.each(self.gpus, "copying on the device", |seat| {
                self.measure(seat, seat.copy(CopyKind::D2d, Memory::Device), false)
            });
            for gpu in self.engine.doubtful() {
                self.each(&[gpu], "repeating a doubtful figure", |seat| {
                    self.repeat(seat)
                });
            }
        }
        self.finish();
    }

    fn together(&self, gpus: &[Address], kinds: &[CopyKind], company: Company, window: Duration) {
        const DURING: &str = "copying on several GPUs at once";
        (self.engine.progress)(if company == Company::Soak {
            "soaking all GPUs"
        } else {
            DURING
        });
        for &kind in kinds {
            // Shorter copies, so that several fit in the window even at a small share of the link.
            let copy = |seat: &Seat| Copy {
                bytes: seat.bytes / 4,
                ..seat.copy(kind, Memory::Pinned)
            };
            let seats = self.seats(gpus);
            if seats.len() > 1 || company == Company::Soak {
                for (seat, outcome) in seats.iter().zip(self.hold(&seats, copy, window)) {
                    self.note(seat.address, DURING, outcome)
                        .into_iter()
                        .for_each(|rates| {
                            self.engine.record(seat, &copy(seat), rates, company, false)
                        });
                }
            }
        }
    }

    pub fn all_together(&self) {
        let (plan, wishes) = (self.engine.plan, &self.engine.plan.wishes);
        if wishes.sizes.is_empty() {
            let window = wishes.duration.unwrap_or(TOGETHER);
            for wave in uplink_waves(self.engine.machine, plan, self.gpus) {
                self.together(&wave, &CopyKind::ONE_WAY, Company::Uplink, window);
            }
            self.together(self.gpus, &CopyKind::ONE_WAY, Company::All, window);
        }
        if let Some(soak) = wishes.soak {
            self.together(self.gpus, &[CopyKind::Bidirectional], Company::Soak, soak);
        }
        for &(from, to) in plan
            .pairs
            .iter()
            .filter(|(_, to)| self.seats(&[*to]).len() == 1)
        {
            self.each(&[from], "copying to a peer", |seat| {
                let sizes = if wishes.sizes.is_empty() {
                    vec![seat.bytes]
                } else {
                    wishes.sizes.clone()
                };
                let copy = |bytes| Copy {
                    bytes,
                    peer: Some(to),
                    ..seat.copy(CopyKind::P2p, Memory::Device)
                };
                match sizes
                    .into_iter()
                    .try_for_each(|bytes| self.measure(seat, copy(bytes), false))
                    .and_then(|()| self.check_bytes(from, Some(to)))
                {
                    Err(refusal @ Fault::Refused { .. }) => {
                        self.engine.results.lock().unwrap().skipped.push(skip(
                            from,
                            PEER_COPIES,
                            &refusal,
                        ))
                    }
                    other => other?,
                }
                Ok(())
            });
        }
        if wishes.soak.is_some() {
            self.finish();
        }
    }
}
