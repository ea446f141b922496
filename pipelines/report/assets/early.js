// This runs before anything is drawn. Where it does not, the style shows each part's first view.
document.documentElement.className = "scripted";
try {
  document.documentElement.style.colorScheme = localStorage.getItem("webweft-theme") ?? "";
} catch {} // A browser may refuse its storage to a file.
