// The libraries that every page needs, which index.html loads as globals.
export const { createContext, h, render } = preact;
export const { useContext, useEffect, useErrorBoundary, useId, useLayoutEffect, useMemo, useRef, useState } = preactHooks;
export const html = htm.bind(h);
