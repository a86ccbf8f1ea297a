// Launches that copy the operands of a product into the layouts that tiles read fastest.

#include "compiler/schedule/Contraction.h"
#include "compiler/schedule/Cost.h"

namespace clinker {
namespace {

/// With a narrower window, the zeros that fill its vector are much of the work.
constexpr int64_t FewestInRow = 5;

double elementsRead(const Term *Value) {
  double Read = 0;
  for (const Term *Load : loadsOf(Value))
    Read += bytesOf(Load) / double(size_of(Load->Type));
  return Read;
}

/// Adds a launch that stores a value of the axes in their order, whole or as planes of bf16. Gives
/// the load of that copy at `Read`.
const Term *copied(const Planner &P, const Index &Axes, const Term *Value, Expr Read, bool Split) {
  Expr Count = product(extentsOf(Axes));
  int64_t Planes = Split ? SplitPlanes : 1;
  const Buffer *Packed = P.temporary("packed", Split ? DType::bf16 : Value->Type, Planes * Count);
  std::vector<Store> Stores;
  for (int64_t Plane = 0; Plane < Planes; ++Plane) {
    if (Plane > 0)
      Value = apply(Fn::Sub, {Value, convert(Stores.back().Value, DType::f32)});
    Stores.push_back({Packed, Plane * Count + flatIndexOf(Axes), convert(Value, Packed->Type)});
  }
  planPointwise(P, {Axes, {}, Stores});
  return load(Packed, (Split ? Operand::plane() * Count : 0) + Read);
}

/// Copies what a window's load reads to [outer axes, pixel, channel], and returns the load of that.
/// The pixel is the rest of the offset, whatever it is made of. Null if it is not linear.
const Term *withChannelsLast(const Planner &P, const Term *Load, Expr Channel, Expr Padded,
                             bool Split) {
  std::optional<Expr> Plane = strideOf(Load, Channel);
  if (!Plane || *Plane == 0 || !Load->Lookups.empty())
    return nullptr;
  Index Outer;
  Expr Pixel = Load->At - *Plane * Channel, Start = 0;
  Substitution First, Last;
  for (const Atom *Variable : Load->Free) {
    Expr Axis = Expr::of(Variable);
    std::optional<Expr> Stride = strideOf(Pixel, Axis);
    if (!Stride || !knownNonNegative(*Stride))
      return nullptr;
    if (*Stride != 0 && divideTerms(*Stride, *Plane * extentOf(Channel)).second == 0) {
      Outer.push_back(Axis);
      Start = Start + *Stride * Axis;
    }
    First.set(Axis, 0);
    Last.set(Axis, Variable->A - 1);
  }
  Pixel = Pixel - Start;
  Expr Lowest = First(Pixel), Pixels = Expr::alias("pixels", max(Last(Pixel) - Lowest + 1, 0));
  Expr Place = Expr::variable("pixel", Pixels), From = Start + *Plane * Padded + Place + Lowest;
  Index Axes = Outer;
  Axes.append({Place, Padded});
  if (!Place.atom() || estimated(product(extentsOf(Axes))) > 2 * estimated(Load->From->Count))
    return nullptr;
  Index Exists{extentOf(Channel) - 1 - Padded, From, Load->From->Count - 1 - From};
  return copied(P, Axes, load(Load->From, From, Exists),
                Substitution(Place, Pixel - Lowest)(flatIndexOf(Axes)), Split);
}

/// Likewise for a window that is nothing but a load, or one among zeros.
const Term *windowWithChannelsLast(const Planner &P, const Term *Value, Expr Channel, Expr Padded,
                                   bool Split) {
  if (Value->K == Term::Load && Value->Guards.empty())
    return withChannelsLast(P, Value, Channel, Padded, Split);
  if (!isAmongZeros(Value) || holds(Value->Guards)->uses(Channel))
    return nullptr;
  const Term *Inner = windowWithChannelsLast(P, Value->Operands[0], Channel, Padded, Split);
  return Inner ? amongZeros(Value->Guards, Inner) : nullptr;
}

} // namespace

bool isWindow(const Contraction &C, const Operand &Of) {
  return estimated(Of.Side.count() * C.Depth.count()) >
         2 * elementsRead(Of.Value) /
             estimated(Of.Value->usesAny(C.Batch.Axes) ? C.Batch.count() : 1);
}

void repack(const Planner &P, const Contraction &C, Operand &Of, bool Split) {
  Index Axes = C.Batch.Axes;
  llvm::erase_if(Axes, [&](Expr Axis) { return !Of.Value->uses(Axis); });
  llvm::append_range(Axes, (Of.AlongDepth ? Of.Side : Of.Depth).Axes);
  // Runs start on lines of the cache, so that no tile reads a line that it half uses.
  constexpr int64_t LineElements = 64;
  Expr Pitch = Expr::alias("lines", ceilDiv(Of.run().count(), LineElements)) * LineElements;
  Expr Line = flatIndexOf(Axes) * Pitch;
  if (Of.Unsplit || (Of.Padded && !Split) ||
      estimated(product(extentsOf(Axes)) * Of.run().count()) > 2 * elementsRead(Of.Value))
    return;
  Expr Within = Expr::variable("within", Pitch);
  Substitution Place;
  Of.run().place(Place, Within);
  Axes.push_back(Within);
  const Term *Value = amongZeros({Of.run().count() - 1 - Within}, Rewriter(Place)(Of.Value));
  Of.Unsplit = Split ? Of.Value : nullptr;
  Of.Value = copied(P, Axes, Value, Line + flatIndexOf(Of.run().Axes), Split);
  Of.Padded = true;
}

void putChannelsLast(const Planner &P, Contraction &C, int64_t Lanes, bool Split) {
  Index &Axes = C.Depth.Axes;
  auto Extent = [](Expr Axis) { return estimated(extentOf(Axis)); };
  Expr *Last = std::ranges::max_element(Axes, {}, Extent);
  if (llvm::all_of(Axes, [&](Expr Axis) { return Extent(Axis) >= ShortestRun; }))
    return;
  // With few channels, a row of the window is the vector if it nearly fills one.
  bool HasChannels = Extent(*Last) >= FewestChannels;
  if (!HasChannels) {
    Last = &Axes.back();
    Lanes = ShortestRun;
    if (Extent(*Last) < FewestInRow || Extent(*Last) >= ShortestRun)
      return;
  }
  Expr Old = *Last, Count = extentOf(Old);
  Axes.erase(Last);
  Expr Channel = Expr::variable("channel", Expr::alias("vectors", ceilDiv(Count, Lanes)) * Lanes);
  Axes.push_back(Channel);
  auto Renamed = [&](const Term *T) {
    return amongZeros({Count - 1 - Channel}, Rewriter(Substitution(Old, Channel))(T));
  };
  if (C.Present)
    C.Present = Renamed(C.Present);
  for (Operand *Of : {&C.Left[0], &C.Right[0]}) {
    Of->Depth = C.Depth;
    bool Whole = extentOf(Channel) == Count && scatteredBytes(loadsOf(Of->Value), Old) == 0;
    bool IsWindow = isWindow(C, *Of);
    // An f32 window can pass through registers, where fixed strides cost it little.
    bool Copies = HasChannels && (Of->Value->Type != DType::f32 || !C.multiplications().constant());
    const Term *Packed = IsWindow && Copies && !Whole
                             ? windowWithChannelsLast(P, Of->Value, Old, Channel, Split)
                             : nullptr;
    Of->Unsplit = Packed && Split ? Renamed(Of->Value) : nullptr;
    Of->Value = Packed ? Packed : Renamed(Of->Value);
    if (Of->Padded || (IsWindow && !Packed))
      continue;
    Of->AlongDepth = true;
    if (!Packed && !Whole)
      repack(P, C, *Of, Split);
  }
}

} // namespace clinker
