// A shop whose products come from its API. VITE_ROUTER=hash keeps its routes in the fragment.
import {lazy, Suspense, useEffect, useState} from "react";
import {createRoot} from "react-dom/client";
import {BrowserRouter, HashRouter, Link, Navigate, Route, Routes, useParams} from "react-router";

const Router = import.meta.env.VITE_ROUTER === "hash" ? HashRouter : BrowserRouter;
const Help = lazy(() => import("./help.jsx"));

function useApi(name) {
  const [[loaded, data], setData] = useState([]);
  useEffect(() => {
    fetch(`/api/${name}.json`)
      .then(reply => reply.ok ? reply.json() : null)
      .then(data => setData([name, data]));
  }, [name]);
  return loaded === name ? data : undefined;
}

function Page({title, children}) {
  useEffect(() => { document.title = `${title} | Yarn shop`; }, [title]);
  return <main><h1>{title}</h1>{children}</main>;
}

const Missing = () => <Page title="Page not found"><p>There is nothing at this address.</p></Page>;

function Listing({name}) {
  const data = useApi(name);
  if (data === undefined) return <p>Loading...</p>;
  if (data === null) return <Missing/>;
  return <Page title={data.title}>
    <p id="details">{data.text}</p>
    <ul>{data.links.map(to => <li key={to}><Link to={to}>{to}</Link></li>)}</ul>
  </Page>;
}

const Product = () => <Listing name={useParams().id}/>;

createRoot(document.getElementById("root")).render(
  <Router>
    <nav><Link to="/">Home</Link> <Link to="/help">Help</Link></nav>
    <Routes>
      <Route path="/" element={<Listing name="home"/>}/>
      <Route path="/products/:id" element={<Product/>}/>
      <Route path="/help" element={<Suspense><Page title="Help"><Help/></Page></Suspense>}/>
      <Route path="/support" element={<Navigate to="/help" replace/>}/>
      <Route path="*" element={<Missing/>}/>
    </Routes>
  </Router>,
);
