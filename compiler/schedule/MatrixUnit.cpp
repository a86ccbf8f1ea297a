#include "compiler/schedule/MatrixUnit.h"

#include "compiler/schedule/Cost.h"

#include "llvm/ADT/StringExtras.h"

#include <fmt/core.h>

namespace clinker {

/// The swizzle repeats after eight lines of 128 bytes.
static constexpr int64_t SwizzlePeriod = 1024;

/// The pairs of planes whose product matters at f32's precision, smallest first: a tensor core
/// truncates its sums, which then costs least.
static llvm::ArrayRef<std::pair<unsigned, unsigned>> planePairs(const SharedTile &T) {
  static constexpr std::pair<unsigned, unsigned> Pairs[] = {{2, 0}, {0, 2}, {1, 1},
                                                            {1, 0}, {0, 1}, {0, 0}};
  return llvm::ArrayRef(Pairs).take_back(T.Planes == 1 ? 1 : 6);
}

SharedTile SharedTile::of(const Operand &X, int64_t Side, int64_t Depth) {
  return {Side, Depth, X.AlongDepth, X.whole()->Type == DType::f32 ? unsigned(SplitPlanes) : 1U};
}

Expr SharedTile::offset(Expr InSide, Expr InDepth) const {
  Expr Fast = AlongDepth ? InDepth : InSide, Slow = AlongDepth ? InSide : InDepth;
  return ((floorDiv(Fast, line()) * (AlongDepth ? Side : Depth) + Slow) * line() +
          mod(Fast, line())) *
         2;
}

/// The address of an element: each line's 16-byte pieces are permuted by its number.
static std::string swizzled(Evaluator &E, const SharedTile &T, unsigned Plane, Expr Side,
                            Expr Depth) {
  Expr Offset = T.offset(Side, Depth) + Plane * T.planeBytes();
  int64_t Periods = Offset.constantTerm() / SwizzlePeriod * SwizzlePeriod;
  std::string Within = E.offset(Offset - Periods), Base = E.offset(T.Address + Periods);
  return fmt::format("{} + {}({}, {})", Base, E.helpers("clk_swizzle", DType::u32), Within,
                     T.line() * 2 - 16);
}

Expr allocateTiles(Evaluator &E, int64_t Bytes) {
  std::string Memory = E.nameOf(E.shared("tiles", DType::u8, Bytes, SwizzlePeriod)),
              Name = E.uniqueName("tiles_at");
  E.line(fmt::format("const uint {} = (size_t){};", Name, Memory));
  return Expr::variable(Name, INT32_MAX);
}

TileFiller::TileFiller(Evaluator &E, SharedTile Shape,
                       std::function<const Term *(Expr, Expr, Expr, unsigned)> Place)
    : E(E), Shape(Shape), Place(std::move(Place)),
      Share{Shape.Side, Shape.Depth, Shape.AlongDepth, Shape.Planes == 1 ? 8U : 4U, E.GroupSize} {
  Terms Sample = read(Expr::variable("any", INT32_MAX));
  Async =
      Shape.Planes == 1 && llvm::all_of(Sample, [&](const Term *T) { return E.asPlainVector(T); });
  if (llvm::all_of(Sample, [&](const Term *T) { return E.readsPlainVectors(T); }))
    return;
  // Where lanes would be read one by one, neighbouring work-items follow the run of memory instead,
  // and each one's lanes go across it. The tile is then the other way round.
  Share.AlongDepth = this->Shape.AlongDepth = !Shape.AlongDepth;
  Share.Piece = Share.Lanes = 8;
}

Terms TileFiller::read(Expr Tile) const {
  Terms Values;
  for (int64_t Turn = 0; Turn < Share.turns(); ++Turn) {
    auto [Side, Depth, Inside] = Share.at(E.Item, Turn, laneVariable(Share.Lanes));
    const Term *Value = Place(Tile, Side, Depth, Share.Lanes);
    Values.push_back(amongZeros({Inside}, Value));
  }
  return Values;
}

void TileFiller::write(const Terms &Values, Expr Address) {
  for (auto [Turn, Value] : llvm::enumerate(Values)) {
    TileShare::Place To = Share.at(E.Item, Turn, 0);
    E.when({To.Inside}, [&, Value = Value] {
      std::string At = swizzled(E, Shape.at(Address), 0, To.Side, To.Depth);
      // A vector that is known to lie past the operand's end is zeros, and has no memory to copy.
      if (const Term *Run = Async ? E.asPlainVector(Value) : nullptr) {
        std::string From = E.nameOf(Run->From),
                    Offset = E.offset(laneOf(Run->At, Share.Lanes, 0)[0]);
        std::string Exists = Run->Guards.empty() ? "true" : E.condition(Run->Guards);
        E.line(fmt::format("{}({}, {}, {}, {});", E.helpers("clk_copy_async", DType::u16), At, From,
                           Offset, Exists));
      } else if (Shape.Planes == 1) {
        E.line(fmt::format("{}({}, {});", E.helpers("clk_store_tile", DType::u16), At,
                           E.value(Value, Share.Lanes)));
      } else {
        E.line(fmt::format("{}({}, {}, {});",
                           E.helpers("clk_store_split", DType::bf16, Share.Lanes), At,
                           Shape.planeBytes(), E.value(Value, Share.Lanes)));
      }
    });
  }
}

void TileFiller::fill(Expr Tile, Expr Address) {
  Terms Values = read(Tile);
  if (!Async)
    E.preload(Values);
  write(Values, Address);
}

Fragments Fragments::declare(Evaluator &E, llvm::StringRef Name, int64_t Rows, int64_t Columns) {
  Fragments New{Rows, Columns, E.uniqueName(Name)};
  E.line(fmt::format("float {}[{}] = {{0}};", New.Name, New.count()));
  return New;
}

const Term *Fragments::pair(Evaluator &E, int64_t I) const {
  return E.named(DType::f32, fmt::format("(float2)({}, {})", text(I), text(I + 1)), 2, true);
}

Expr Fragments::row(const Evaluator &E, int64_t I) const {
  return I / (Columns / 2) * 16 + I / 2 % 2 * 8 + floorDiv(mod(E.Item, 32), 4);
}

Expr Fragments::column(const Evaluator &E, int64_t I) const {
  return I % (Columns / 2) / 4 * 8 + I % 2 + mod(E.Item, 4) * 2;
}

void MatrixUnit::commitCopies() {
  E.line(R"(asm volatile("cp.async.commit_group;" ::: "memory");)");
}

void MatrixUnit::awaitTiles(int64_t Pending) {
  E.line(fmt::format(R"(asm volatile("cp.async.wait_group {};" ::: "memory");)", Pending));
  if (Warpgroups)
    warpgroupInstruction("fence.proxy.async.shared::cta");
  E.barrier();
}

std::string MatrixUnit::loadFragment(const SharedTile &T, unsigned Plane, Expr Side, int64_t Depth,
                                     bool IsLeft) {
  // Each eight work-items give the lines of one 8 x 8 matrix.
  Index Lane = unflatten(mod(E.Item, 32), {2, 2, 8});
  Expr InSide = Side + Lane[IsLeft] * 8, InDepth = Depth + Lane[!IsLeft] * 8;
  (T.AlongDepth ? InSide : InDepth) = (T.AlongDepth ? InSide : InDepth) + Lane[2];
  std::string At = swizzled(E, T, Plane, InSide, InDepth),
              Name = E.uniqueName(IsLeft ? "left" : "right");
  E.line(fmt::format(
      "const uint4 {} = {}({});", Name,
      E.helpers(T.AlongDepth ? "clk_load_matrices" : "clk_load_turned_matrices", DType::u16), At));
  return Name;
}

std::vector<std::string> MatrixUnit::loadRights(const Fragments &Into, const SharedTile &B,
                                                Expr Column, int64_t Depth) {
  std::vector<std::string> Rights;
  for (int64_t First = 0; First < Into.Columns; First += 16)
    for (unsigned Plane = 0; Plane < B.Planes; ++Plane)
      Rights.push_back(loadFragment(B, Plane, Column + First, Depth, false));
  return Rights;
}

void MatrixUnit::warpStep(const Fragments &Into, int64_t Row, llvm::ArrayRef<std::string> A,
                          const SharedTile &B, llvm::ArrayRef<std::string> Rights) {
  std::string Multiply = E.helpers("clk_mma", Type);
  for (int64_t Block = 0; Block < Into.Columns / 8; ++Block) {
    std::string Own = "&" + Into.text(Row / 16 * Into.Columns / 2 + Block * 4), Sum = Own;
    if (B.Planes > 1) {
      Sum = E.uniqueName("part");
      E.line("float " + Sum + "[4] = {0};");
    }
    for (auto [Left, Right] : planePairs(B))
      E.line(fmt::format("{}({}, {}, {}.{});", Multiply, Sum, A[Left],
                         Rights[Block / 2 * B.Planes + Right], Block % 2 ? "hi" : "lo"));
    if (B.Planes > 1)
      E.line(fmt::format("{}({}, {}, 4);", E.helpers("clk_add_array", DType::f32), Own, Sum));
  }
}

std::string MatrixUnit::descriptor(const SharedTile &T, unsigned Plane, Expr Side, int64_t Depth) {
  // The fields are the strides between columns of lines and between groups of eight lines, in units
  // of 16 bytes, and the width of the swizzle.
  uint64_t LineBytes = T.line() * 2, Leading = T.AlongDepth ? 1 : T.Depth * LineBytes / 16;
  uint64_t Fields =
      Leading << 16 | (8 * LineBytes / 16) << 32 | uint64_t(8 - std::countr_zero(LineBytes)) << 62;
  Expr Address = T.Address + Plane * T.planeBytes() + T.offset(Side, Depth);
  int64_t Constant = Address.constantTerm();
  return fmt::format(R"("l"({:#x}UL + ((int){} >> 4)))", Fields + Constant / 16,
                     E.offset(Address - Constant));
}

static std::string pinned(const Fragments &F) {
  std::vector<std::string> Operands;
  for (int64_t I = 0; I < F.count(); ++I)
    Operands.push_back("\"+f\"(" + F.text(I) + ")");
  return llvm::join(Operands, ", ");
}

void MatrixUnit::warpgroupInstruction(llvm::StringRef Text, const Fragments *Pinned) {
  E.line(fmt::format(R"(asm volatile("{}{};" : {} : : "memory");)", format::warpgroup_marker,
                     Text.str(), Pinned ? pinned(*Pinned) : ""));
}

void MatrixUnit::warpgroupStep(const Fragments &Into, llvm::ArrayRef<std::string> A,
                               const std::string &B, const std::string &Layouts, bool Add) {
  int64_t Next = 0;
  auto Numbers = [&](int64_t Count) {
    std::vector<std::string> List;
    while (Count-- > 0)
      List.push_back("%" + std::to_string(Next++));
    return List.size() == 1 ? List[0] : "{" + llvm::join(List, ",") + "}";
  };
  std::string Results = Numbers(Into.count()), Left = Numbers(A.size()), Right = Numbers(1);
  E.line(fmt::format(
      R"(asm volatile("{0}wgmma.mma_async.sync.aligned.m64n{1}k16.f32.{2}.{2} {3},{4},{5},{6:d},1,1,{7};" : {8} : {9}, {10} : "memory");)",
      format::warpgroup_marker, Into.Columns, name_of(Type), Results, Left, Right, Add, Layouts,
      pinned(Into), llvm::join(A, ", "), B));
}

void MatrixUnit::multiply(const Fragments &Into, const SharedTile &A, Expr Row, const SharedTile &B,
                          Expr Column, bool Add) {
  if (Warpgroups) {
    if (A.Planes > 1)
      Split = Fragments::declare(E, "split", Into.Rows, Into.Columns);
    const Fragments &Sum = Split ? *Split : Into;
    Add &= !Split;
    Expr First = floorDiv(Row, 64) * 64;
    warpgroupInstruction("wgmma.fence.sync.aligned", &Sum);
    for (auto [Left, Right] : planePairs(A))
      for (int64_t Depth = 0; Depth < A.Depth; Depth += 16)
        warpgroupStep(Sum, descriptor(A, Left, First, Depth), descriptor(B, Right, Column, Depth),
                      fmt::format("{:d},{:d}", !A.AlongDepth, !B.AlongDepth),
                      std::exchange(Add, true));
    return warpgroupInstruction("wgmma.commit_group.sync.aligned");
  }
  for (int64_t I = 0; !Add && I < Into.count(); ++I)
    E.line(Into.text(I) + " = 0;");
  for (int64_t Depth = 0; Depth < A.Depth; Depth += 16) {
    std::vector<std::string> Rights = loadRights(Into, B, Column, Depth);
    for (int64_t First = 0; First < Into.Rows; First += 16) {
      std::vector<std::string> Lefts;
      for (unsigned Plane = 0; Plane < A.Planes; ++Plane)
        Lefts.push_back(loadFragment(A, Plane, Row + First, Depth, true));
      warpStep(Into, First, Lefts, B, Rights);
    }
  }
}

void MatrixUnit::multiply(const Fragments &Into, const Fragments &A, const SharedTile &B) {
  // Two blocks of results lie in the registers just as one left operand does.
  std::vector<std::string> Lefts;
  for (int64_t First = 0; First < A.count(); First += 8) {
    std::vector<std::string> Pairs;
    for (int64_t I = First; I < First + 8; I += 2)
      Pairs.push_back(
          fmt::format("{}({}, {})", E.helpers("clk_pack", Type), A.text(I), A.text(I + 1)));
    E.line(fmt::format("const uint4 {} = (uint4)({});", Lefts.emplace_back(E.uniqueName("left")),
                       llvm::join(Pairs, ", ")));
  }
  if (Warpgroups)
    warpgroupInstruction("wgmma.fence.sync.aligned", &Into);
  for (auto [Step, Left] : llvm::enumerate(Lefts)) {
    if (!Warpgroups) {
      warpStep(Into, 0, Left, B, loadRights(Into, B, 0, 16 * Step));
      continue;
    }
    std::vector<std::string> Registers;
    for (unsigned I = 0; I < 4; ++I)
      Registers.push_back("\"r\"(" + Left + laneSuffix(I) + ")");
    warpgroupStep(Into, Registers, descriptor(B, 0, 0, 16 * Step), B.AlongDepth ? "0" : "1", true);
  }
  if (Warpgroups)
    warpgroupInstruction("wgmma.commit_group.sync.aligned");
}

void MatrixUnit::await(const Fragments &Into, int64_t Pending) {
  if (Warpgroups)
    warpgroupInstruction(fmt::format("wgmma.wait_group.sync.aligned {}", Pending),
                         Split ? &*Split : &Into);
  if (Split)
    E.line(fmt::format("{}({}, {}, {});", E.helpers("clk_add_array", DType::f32), Into.Name,
                       Split->Name, Into.count()));
  Split.reset();
  E.forgetChanging();
}

void forTensorCores(Planner &P, llvm::function_ref<void(Planner &, bool)> Plan) {
  if (auto Hopper = P.option({deviceFact(format::DeviceFact::warpgroup_products) - 1}))
    Plan(*Hopper, true);
  if (auto Ampere = P.option({deviceFact(format::DeviceFact::compute_capability) - 80}))
    Plan(*Ampere, false);
}

} // namespace clinker
