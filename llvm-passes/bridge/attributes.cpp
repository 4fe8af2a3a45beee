// Teaches clang the attributes `inactive` and `function_like`, under both prefixes, by turning them into annotations.
//
// Other hosts have no clang, and building must not need its headers. So its few functions are looked up by name, and
// `Attribute` repeats the layout of clang 22's `ParsedAttrInfo`.
#include "versions.h"

#if LLVM_VERSION_MAJOR >= 22
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Registry.h"

#include <dlfcn.h>

using namespace llvm;

namespace {

template <typename Signature> Signature *find(const char *symbol) {
  return reinterpret_cast<Signature *>(dlsym(RTLD_DEFAULT, symbol));
}

struct Clang {
  void (*addToRegistry)(void *) = find<void(void *)>("_ZN4llvm8RegistryIN5clang14ParsedAttrInfoEE8add_nodeEPNS3_4nodeE");
  ArrayRef<void *> (*builtinAttributes)() = find<ArrayRef<void *>()>("_ZN5clang14ParsedAttrInfo13getAllBuiltinEv");
  bool (*readString)(void *, void *, unsigned, StringRef *, void *) = find<bool(void *, void *, unsigned, StringRef *, void *)>(
      "_ZN5clang4Sema30checkStringLiteralArgumentAttrERKNS_10ParsedAttrEjRN4llvm9StringRefEPNS_14SourceLocationE");
  void *(*makeAnnotation)(void *, void *, StringRef, ArrayRef<void *>) = find<void *(void *, void *, StringRef, ArrayRef<void *>)>(
      "_ZN5clang4Sema20CreateAnnotationAttrERKNS_19AttributeCommonInfoEN4llvm9StringRefENS4_15MutableArrayRefIPNS_4ExprEEE");
  void (*addAttribute)(void *, void *) = find<void(void *, void *)>("_ZN5clang4Decl7addAttrEPNS_4AttrE");

  bool isHost() const { return addToRegistry && builtinAttributes && readString && makeAnnotation && addAttribute; }
};

const Clang &clang() {
  static const Clang found;
  return found;
}

struct Spelling {
  enum { GNU = 1, CXX11, C23 } syntax;
  const char *name;
};

#define SPELLINGS_WITH(prefix, word)                                                                                   \
  {Spelling::GNU, prefix "_" word}, {Spelling::CXX11, prefix "_" word}, {Spelling::CXX11, prefix "::" word},          \
      {Spelling::C23, prefix "_" word}, {Spelling::C23, prefix "::" word}
#define SPELLINGS(word) SPELLINGS_WITH("adjoin", word), SPELLINGS_WITH("enzyme", word)

// adjoin finds for itself what a function frees.
constexpr Spelling Ignored[] = {SPELLINGS("nofree")};
constexpr Spelling Inactive[] = {SPELLINGS("inactive"), SPELLINGS("inactive_noblock")};
// Clang parses the arguments of a scoped attribute only if it knows the name without its scope too.
constexpr Spelling FunctionLike[] = {SPELLINGS("function_like"), {Spelling::CXX11, "function_like"}, {Spelling::C23, "function_like"}};

struct Attribute {
  enum Handling { NotHandled, Applied, NotApplied };

  // The kind that follows the built-in ones leaves an attribute to its plugin.
  uint64_t kind : 16, argumentCount : 4, otherTraits : 44;
  ArrayRef<Spelling> spellings;
  ArrayRef<const char *> argumentNames;

  Attribute(ArrayRef<Spelling> spellings, unsigned argumentCount)
      : kind(clang().builtinAttributes().size()), argumentCount(argumentCount), otherTraits(0), spellings(spellings) {}

  virtual ~Attribute() = default;
  virtual bool fitsDeclaration() const { return true; }
  virtual bool fitsStatement() const { return true; }
  virtual bool fitsOtherAttributes() const { return true; }
  virtual bool fitsLanguage() const { return true; }
  virtual bool fitsTarget() const { return true; }
  virtual bool spellingFitsTarget() const { return true; }
  virtual unsigned semanticSpelling() const { return ~0u; }
  virtual bool takesExpression() const { return false; }
  virtual void addPragmaRules() const {}

  virtual Handling applyToDeclaration(void *sema, void *declaration, void *parsed) const {
    StringRef name;
    if (spellings.data() == Ignored) return Applied;
    if (argumentCount && !clang().readString(sema, parsed, 0, &name, nullptr)) return NotApplied;
    std::string text = argumentCount ? "adjoin_function_like=" + name.str() : "adjoin_inactive";
    clang().addAttribute(declaration, clang().makeAnnotation(sema, parsed, text, {}));
    return Applied;
  }

  virtual Handling applyToStatement() const { return NotHandled; }
};

template <const auto &spellings, unsigned argumentCount> void teach() {
  static SimpleRegistryEntry<Attribute> entry("adjoin", "", +[] { return std::make_unique<Attribute>(spellings, argumentCount); });
  static Registry<Attribute>::node node(entry);
  clang().addToRegistry(&node);
}

} // namespace

void adjoin_teach_attributes() {
  [[maybe_unused]] static bool isDone = clang().isHost() && (teach<Inactive, 0>(), teach<Ignored, 0>(), teach<FunctionLike, 1>(), true);
}
#else
// An older clang loads a pass plugin only once it has parsed. There `adjoin flags` adds `adjoin_attributes.h`.
void adjoin_teach_attributes() {}
#endif
