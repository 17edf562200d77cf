//! One GPU's context and buffers in the worker, and the timing of copies on them.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::cuda::{Context, Event, Span};
use super::host_buffer::HostBuffer;
use super::samples::Samples;
use super::{Copy, Fault, Home, Length, Rates, placement};
use crate::base::Text;
use crate::evidence::{CopyKind, Memory};

/// An on-device copy between its halves is past any GPU's L2 cache.
const DEVICE_BYTES: usize = 512 << 20;
const CHECKED_BYTES: usize = 32 << 20;
const PAGEABLE_BYTES: usize = 16 << 20;
/// Byte checks start at different places in the source, so that what an earlier copy left behind cannot pass.
const SHIFTS: usize = 256;
const SHIFT_BYTES: usize = 4096;
/// Below this, a copy is timed from its call to its completion: that is its latency.
const PIPELINED_BYTES: usize = 1 << 20;
const LONGEST_BATCH: usize = 16;

/// When a held copy was released, and how far back its figures count.
pub type Released = OnceLock<(Instant, Duration)>;

/// A source of noise, then room for copies back. With several nodes that is doubled, to outgrow the cache's DMA share.
struct Residence {
    home: Home,
    buffer: HostBuffer,
}

pub struct Lane {
    context: Context,
    events: [Vec<Event>; 2],
    /// The largest pinned copy.
    bytes: usize,
    residences: Vec<Residence>,
    pageable: HostBuffer,
    /// How many copies have been queued, which says where in the host buffer the next one is.
    copies: Cell<usize>,
}

fn source_bytes(bytes: usize) -> usize {
    bytes + SHIFTS * SHIFT_BYTES
}

fn sinks(home: &Home) -> usize {
    if home.node.is_some() { 2 } else { 1 }
}

fn settle(bytes: usize, home: &Home) -> Result<(Residence, Option<Text>), Fault> {
    let (buffer, problem) = HostBuffer::new(
        source_bytes(bytes) + sinks(home) * bytes,
        source_bytes(bytes),
        home,
    )?;
    Ok((
        Residence {
            home: home.clone(),
            buffer,
        },
        problem,
    ))
}

impl Lane {
    /// Host buffers are made while CUDA starts and makes the context, which takes longer.
    pub fn open(
        ordinal: impl FnOnce() -> Result<usize, Fault>,
        bytes: usize,
        homes: &[Home],
    ) -> Result<(Self, Vec<Option<Text>>), Fault> {
        std::thread::scope(|scope| {
            let settling: Vec<_> = homes
                .iter()
                .map(|home| scope.spawn(move || settle(bytes, home)))
                .collect();
            let pageable = scope.spawn(|| HostBuffer::new(PAGEABLE_BYTES, 0, &homes[0]));
            let context = Context::new(ordinal()?, |free| {
                (free / 4).min(DEVICE_BYTES).max(2 * bytes)
            })?;
            let events = || {
                (0..LONGEST_BATCH + 2)
                    .map(|_| Event::new())
                    .collect::<Result<Vec<_>, _>>()
            };
            let events = [events()?, events()?];
            let settled: Result<Vec<_>, Fault> = settling
                .into_iter()
                .map(|thread| thread.join().map_err(|_| Fault::Died)?)
                .collect();
            let (residences, problems): (Vec<_>, _) = settled?.into_iter().unzip();
            residences
                .iter()
                .try_for_each(|residence| context.pin(&residence.buffer))?;
            let (pageable, _) = pageable.join().map_err(|_| Fault::Died)??;
            Ok((
                Self {
                    context,
                    events,
                    bytes,
                    residences,
                    pageable,
                    copies: Cell::new(0),
                },
                problems,
            ))
        })
    }

    pub fn rehome(&mut self, home: &Home) -> Result<Option<Text>, Fault> {
        self.context.enter()?;
        self.residences
            .drain(1..)
            .try_for_each(|old| self.context.unpin(&old.buffer))?;
        let (residence, problem) = settle(self.bytes, home)?;
        self.context.pin(&residence.buffer)?;
        self.residences.push(residence);
        Ok(problem)
    }

    fn half(&self) -> usize {
        self.context.bytes / 2 / SHIFT_BYTES * SHIFT_BYTES
    }

    /// Returns the size that the copy can have.
    fn prepare(&self, copy: &Copy, peer: Option<&Self>) -> Result<usize, Fault> {
        self.context.enter()?;
        // Staging is the CPU's work.
        self.residences[0]
            .home
            .cpus
            .iter()
            .for_each(|cpus| _ = placement::bind_cpus(cpus));
        peer.map(|peer| self.context.reach(&peer.context))
            .transpose()?;
        let room = match copy.memory {
            Memory::Pinned => self.bytes,
            Memory::Pageable => PAGEABLE_BYTES.min(self.half()),
            Memory::Device => self.half().min(peer.unwrap_or(self).half()),
        };
        Ok(copy.bytes.min(room))
    }

    /// Where the next copy goes to and comes from, on each stream. A latency is taken from one place.
    fn routes<'a>(
        &'a self,
        copy: &Copy,
        peer: Option<&'a Self>,
        bytes: usize,
    ) -> Vec<(Span<'a>, Span<'a>)> {
        let Residence { home, buffer } =
            &self.residences[usize::from(copy.away).min(self.residences.len() - 1)];
        let turn = if bytes < PIPELINED_BYTES {
            0
        } else {
            self.copies.get()
        };
        let stride = bytes.next_multiple_of(SHIFT_BYTES);
        let within = |room: usize| turn % (room / stride).max(1) * stride;
        let (source, sink) = match copy.memory {
            Memory::Pinned => (
                Span::Host(buffer, within(self.bytes)),
                Span::Host(
                    buffer,
                    source_bytes(self.bytes) + within(sinks(home) * self.bytes),
                ),
            ),
            _ => (Span::Host(&self.pageable, 0), Span::Host(&self.pageable, 0)),
        };
        let (lower, upper) = (Span::Device(&self.context, 0), |lane: &'a Self| {
            Span::Device(&lane.context, lane.half())
        });
        match copy.kind {
            CopyKind::H2d => vec![(lower, source)],
            CopyKind::D2h => vec![(sink, lower)],
            CopyKind::Bidirectional => vec![(upper(self), source), (sink, lower)],
            CopyKind::D2d | CopyKind::P2p => vec![(upper(peer.unwrap_or(self)), lower)],
        }
    }

    /// Queues copies back to back and times them with the GPU's clock. The first only hides the launch of the rest.
    fn batch(
        &self,
        copy: &Copy,
        peer: Option<&Self>,
        bytes: usize,
        count: usize,
        started: impl FnOnce(),
    ) -> Result<Samples, Fault> {
        let streams = &self.context.streams[..self.routes(copy, peer, bytes).len()];
        let (is_pipelined, mut latencies) = (bytes >= PIPELINED_BYTES, Vec::new());
        let rate = |seconds: f64| bytes as f64 / seconds.max(1e-9) / 1e9;
        for turn in 0..=count {
            let start = Instant::now();
            for ((stream, events), (to, from)) in streams
                .iter()
                .zip(&self.events)
                .zip(self.routes(copy, peer, bytes))
            {
                stream.copy(to, from, bytes)?;
                is_pipelined
                    .then(|| stream.record(events[turn]))
                    .transpose()?;
            }
            self.copies.update(|copies| copies + 1);
            if !is_pipelined {
                streams.iter().try_for_each(|stream| stream.wait())?;
                latencies.extend((turn > 0).then(|| rate(start.elapsed().as_secs_f64())));
            }
        }
        started();
        streams.iter().try_for_each(|stream| stream.wait())?;
        if !is_pipelined {
            return Ok(Samples(vec![latencies; streams.len()]));
        }
        let timeline = |events: &Vec<Event>| {
            events[..=count]
                .iter()
                .map(|event| event.seconds_since(self.events[0][0]))
                .collect()
        };
        let ends: Vec<Vec<f64>> = self.events[..streams.len()]
            .iter()
            .map(timeline)
            .collect::<Result<_, _>>()?;
        // Once the faster direction is done, the other has the link to itself.
        let first_done = ends.iter().map(|ends| ends[count]).fold(f64::MAX, f64::min);
        let in_company = |ends: &Vec<f64>| {
            ends.windows(2)
                .enumerate()
                .filter(|(at, pair)| *at == 0 || pair[1] <= first_done)
                .map(|(_, pair)| rate(pair[1] - pair[0]))
                .collect()
        };
        Ok(Samples(ends.iter().map(in_company).collect()))
    }

    pub fn measure(
        &self,
        copy: &Copy,
        peer: Option<&Self>,
        length: Length,
    ) -> Result<Rates, Fault> {
        let (bytes, mut samples, mut done) = (self.prepare(copy, peer)?, Samples::default(), 0);
        while let count @ 1.. = samples.wanted(bytes, done, length).min(LONGEST_BATCH) {
            samples = samples.and(self.batch(copy, peer, bytes, count, || ())?);
            done += count;
        }
        Ok(samples.summarise(bytes, length))
    }

    /// Copies until released, and reports on the batches within the window, or else on the last one.
    pub fn hold(
        &self,
        copy: &Copy,
        peer: Option<&Self>,
        started: impl FnOnce(),
        released: &Released,
    ) -> Result<Rates, Fault> {
        const BATCH: usize = 3;
        const MOST_KEPT: usize = 20_000;
        let (mut turn, mut stride) = (0usize, 1);
        let (bytes, mut started, mut batches) =
            (self.prepare(copy, peer)?, Some(started), Vec::new());
        let (end, window) = loop {
            let start = Instant::now();
            let samples = self.batch(copy, peer, bytes, BATCH, || {
                started.take().into_iter().for_each(|started| started())
            })?;
            batches.extend(
                turn.is_multiple_of(stride)
                    .then(|| (start, Instant::now(), samples)),
            );
            turn += 1;
            // A long soak keeps an even spread of its batches.
            if batches.len() > MOST_KEPT {
                (batches, stride) = (batches.into_iter().step_by(2).collect(), 2 * stride);
            }
            if let Some(&released) = released.get() {
                break released;
            }
        };
        let is_within =
            |batch: &(Instant, Instant, Samples)| batch.0 + window >= end && batch.1 <= end;
        let chosen = match batches.iter().any(is_within) {
            true => batches
                .into_iter()
                .filter(is_within)
                .map(|batch| batch.2)
                .fold(Samples::default(), Samples::and),
            false => batches.swap_remove(batches.len().saturating_sub(2)).2,
        };
        Ok(chosen.summarise(bytes, Length::UntilReleased))
    }

    /// Sends noise to the GPU, on to a peer if there is one, and back. Returns the bytes sent and the bytes changed.
    pub fn check_bytes(&self, peer: Option<&Self>) -> Result<(u64, u64), Fault> {
        static CHECKS: AtomicUsize = AtomicUsize::new(0);
        let shift = (CHECKS.fetch_add(1, Ordering::Relaxed) % SHIFTS + 1) * SHIFT_BYTES;
        let last = peer.unwrap_or(self);
        let bytes = CHECKED_BYTES.min(self.bytes).min(last.bytes);
        let (source, sink, sink_at) = (
            &self.residences[0].buffer,
            &last.residences[0].buffer,
            source_bytes(last.bytes),
        );
        let run = |lane: &Self, to: Span, from: Span| {
            lane.context.enter()?;
            lane.context.streams[0].copy(to, from, bytes)?;
            lane.context.streams[0].wait()
        };
        let mut at = Span::Device(&self.context, 0);
        run(self, at, Span::Host(source, shift))?;
        if let Some(peer) = peer {
            self.context.reach(&peer.context)?;
            let from = std::mem::replace(&mut at, Span::Device(&peer.context, peer.half()));
            run(self, at, from)?;
        }
        run(last, Span::Host(sink, sink_at), at)?;
        Ok((
            bytes as u64,
            source.differences(shift, sink, sink_at, bytes),
        ))
    }
}
